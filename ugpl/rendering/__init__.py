"""Labels and maps are rendered in the formats of editors and of training tools."""
