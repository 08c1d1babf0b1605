"""Python as the host, with a JVM in the test process."""

import gc
import subprocess
import sys
import weakref

import jpype
import numpy as np
import pytest

import mstensor as mst


@pytest.fixture(scope="module", autouse=True)
def jvm():
    mst.java.start()


def test_both_sides_hold_one_tensor(device):
    tensor = mst.tensor([[1.0, 2.0, 3.0]], name="shared", device=device)
    java = mst.java.to_java(tensor)
    assert mst.java.from_java(java) is tensor
    assert (java.getMSTensorPtr(), java.tensorName(), list(java.getShape())) == (tensor.handle, "shared", [1, 3])
    assert str(java.device()).startswith(device)

    assert java.setData(jpype.JFloat[:]([4, 5, 6]))
    assert tensor.tolist() == [[4, 5, 6]]
    tensor.set_data([7.0, 8.0, 9.0])
    assert list(java.getFloatData()) == [7, 8, 9]


def test_a_tensor_made_in_java_outlives_its_scope_in_python(device):
    with jpype.JClass("com.mindspore.TensorScope").open():
        java = jpype.JClass("com.mindspore.MSTensor").createTensor("made", jpype.JLong[:]([1, 2])).to(device)
        tensor = mst.java.from_java(java)
    assert java.getMSTensorPtr() == 0
    assert (tensor.dtype, tensor.tolist()) == (mst.int64, [1, 2])


def test_java_sees_python_reshape_and_free(device):
    tensor = mst.tensor(np.arange(4, dtype=np.int32), device=device)
    java, view = mst.java.to_java(tensor), mst.java.to_java(tensor.reshape(2, 2))
    assert (java.size(), view.size()) == (16, 16)
    tensor.set_shape((4, 1))
    assert list(java.getShape()) == [4, 1]
    tensor.free()
    assert (java.getMSTensorPtr(), view.getMSTensorPtr(), list(java.getIntData())) == (0, 0, [])
    with pytest.raises(mst.MSTensorError, match="freed"):
        mst.java.from_java(java)
    with pytest.raises(mst.MSTensorError, match="freed"):
        mst.java.to_java(tensor)


def test_java_frees_pythons_tensor(device):
    tensor = mst.tensor([1], device=device)
    mst.java.to_java(tensor).free()
    with pytest.raises(mst.MSTensorError, match="freed"):
        tensor.tolist()


def test_closing_a_context_kills_its_wrappers():
    with mst.GPUContext() as context:
        java = mst.java.to_java(mst.tensor([1.0], device=context))
        assert java.elementsNum() == 1
    assert (java.getMSTensorPtr(), list(java.getFloatData())) == (0, [])


def test_a_tensor_converts_by_itself_and_java_lets_it_go():
    tensor = mst.tensor([1.0], device="cpu")
    with jpype.JClass("com.mindspore.TensorScope").open(), jpype.JClass("com.mindspore.TensorScope").open() as inner:
        assert mst.java.from_java(inner.keep(tensor)) is tensor
    reference = weakref.ref(tensor)
    del tensor
    gc.collect()
    assert reference() is None


def test_wrong_arguments_are_refused():
    with pytest.raises(TypeError, match="Tensor, got list"):
        mst.java.to_java([1])
    with pytest.raises(TypeError, match="MSTensor, got NoneType"):
        mst.java.from_java(None)
    with pytest.raises(ValueError, match="running already"):
        mst.java.start(options=["-Xmx1g"])
    with pytest.raises(ValueError, match="fit a Java int"):
        mst.java.to_java(mst.empty((0, 2**31), device="cpu"))


def test_python_keeps_its_signals_and_its_exit_code(classes):
    script = """
import os, signal, sys, time, jpype, mstensor as mst
mst.java.start(sys.argv[1], options=["-Dmstensor.device=cpu"])
jpype.JClass("Hello").main([])
signal.signal(signal.SIGTERM, lambda *_: sys.exit(5))
try:
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(30)
except KeyboardInterrupt:
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(30)
"""
    done = subprocess.run([sys.executable, "-c", script, classes], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (5, "[1, 2, 3] cpu []\n"), done.stderr


def test_a_forked_child_is_told_to_spawn_and_exits_at_once():
    script = """
import gc, os, signal, sys, warnings, jpype, mstensor as mst
warnings.simplefilter("ignore", DeprecationWarning)
tensor = mst.tensor([1.0], device="cpu")
java, system = mst.java.to_java(tensor), jpype.JClass("java.lang.System")
if os.fork() == 0:
    signal.alarm(30)
    for call in mst.java.start, lambda: mst.java.to_java(tensor), lambda: java.getFloatData(), lambda: system.gc():
        try:
            call()
        except Exception as error:
            print("spawn" in str(error), end=" ")
    del java
    gc.collect()
    print((tensor + 1).tolist())
    sys.exit(3)
print(os.waitstatus_to_exitcode(os.wait()[1]), list(java.getFloatData()))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60, check=False)
    assert done.stdout == "True True True True [2.0]\n3 [1.0]\n", done.stderr
