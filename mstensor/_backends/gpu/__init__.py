"""The wgpu back end. Importing wgpu is slow, so nothing imports this package until a GPU is wanted."""
