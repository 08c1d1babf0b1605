package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import java.util.List;

/**
 * A Python function, or a class to construct. It gets the caller's own tensors, and on {@code cpu} nothing is copied
 * either way. A Python error arrives as a {@link PythonException} whose message has the traceback.
 *
 * <pre>{@code
 * String text = PythonFunction.of("json:dumps").invoke(Map.of("ids", List.of(1, 2)), Keyword.of("indent", 2));
 * }</pre>
 */
public final class PythonFunction {
    final Handle function;
    private final String name;

    private PythonFunction(String name) {
        this.name = name;
        this.function = PythonObject.find(Calls.FUNCTION_FIND, name);
    }

    /**
     * Imports {@code "module:name"} from the Python environment, from {@code PYTHONPATH} or from the class path.
     *
     * @param name the Python name to import
     * @return a handle on the function
     * @throws MSTensorException if the name cannot be imported
     */
    public static PythonFunction of(String name) {
        return new PythonFunction(name);
    }

    /**
     * Calls a function of tensors. It may return None, a tensor, a NumPy or other DLPack array, a number, or a list or
     * tuple of these. Arrays and numbers go to the first argument's device, or to the default one if there is none.
     *
     * @param arguments the arguments to pass
     * @return the results as tensors
     * @throws PythonException if the Python code raises an exception
     */
    public List<MSTensor> call(MSTensor... arguments) {
        return Bridge.call(Calls.FUNCTION_CALL, function, arguments);
    }

    /**
     * Calls the function with any values and {@link Keyword}s, converted both ways as {@link PythonObject} describes.
     *
     * @param <T> the type that the caller expects of the result; Python's integers are {@code Long}s
     * @param arguments the arguments to pass
     * @return the result, converted to Java
     * @throws PythonException if the Python code raises an exception
     */
    public <T> T invoke(Object... arguments) {
        return PythonObject.run(function, null, arguments, true);
    }

    /**
     * As {@link #invoke}, but the result stays in Python as it is, whatever its type. That is how to make a tuple or a
     * NumPy array for a function that takes nothing else.
     *
     * @param arguments the arguments to pass
     * @return a handle on the result
     * @throws PythonException if the Python code raises an exception
     */
    public PythonObject invokeForObject(Object... arguments) {
        return PythonObject.run(function, null, arguments, false);
    }

    @Override
    public String toString() {
        return name;
    }
}
