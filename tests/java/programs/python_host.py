"""Exits with Java's threads at work, and an exit handler that calls Java. Usage: python_host.py CLASSES DEVICE"""

import atexit
import sys

import jpype

import mstensor as mst

mst.java.start(sys.argv[1], options=[f"-Dmstensor.device={sys.argv[2]}"])
atexit.register(lambda: print("hook read", mst.java.to_java(mst.tensor([42])).getLongData()[0]))
for _ in range(3):
    jpype.JClass("Exits").startWorkers()
sys.exit(7)
