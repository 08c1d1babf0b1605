package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Handle;
import java.util.List;

/**
 * A Python function of tensors. It gets the caller's own tensors, and on {@code cpu} nothing is copied either way.
 * A Python error arrives as an {@link MSTensorException} whose message has the traceback.
 */
public final class PythonFunction {
    private final String name;
    private final Handle function;

    private PythonFunction(String name) {
        this.name = name;
        this.function = Bridge.call("function.find", name);
    }

    /** Imports {@code "module:name"} from the Python environment or from {@code PYTHONPATH}. */
    public static PythonFunction of(String name) {
        return new PythonFunction(name);
    }

    /**
     * Calls the function. It may return None, a tensor, a NumPy or other DLPack array, a number, or a list or tuple
     * of these. Arrays and numbers go to the first argument's device, or to the default one if there is none.
     */
    public List<MSTensor> call(MSTensor... arguments) {
        return Bridge.call("function.call", function, arguments);
    }

    @Override
    public String toString() {
        return name;
    }
}
