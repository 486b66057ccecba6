"""Float features to the byte codes that trees are grown and walked on."""
