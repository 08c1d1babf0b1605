"""The functions that Java calls, one module for each feature.

`Bridge.call("tensor.reshape", ...)` in Java runs `reshape` in `tensor.py`. `Bridge.java` lists the conversions.
"""
