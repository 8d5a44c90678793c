"""This package says what a case should give: by PyTorch in float64, or by the equations."""
