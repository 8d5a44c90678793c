"""These files hold the layers, the trunks and each network."""
