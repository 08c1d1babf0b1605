"""The kernels. Each is generated once for a structure; sizes and scalars reach it as parameters."""
