package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Scope;
import java.lang.ref.WeakReference;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A Python object that has no Java form. It joins the thread's {@link TensorScope}, and any thread may use it.
 *
 * <table>
 * <caption>Arguments and results, which may nest 100 deep</caption>
 * <tr><th>Java argument<th>Python<th>Java result
 * <tr><td>null, {@code Boolean}, {@code CharSequence}<td>None, bool, str<td>null, {@code Boolean}, {@code String}
 * <tr><td>{@code Path}<td>str, absolute<td>{@code String}
 * <tr><td>{@code Byte} to {@code Long}, {@code BigInteger}<td>int<td>{@code Long}, or else {@code BigInteger}
 * <tr><td>{@code Float}, {@code Double}<td>float<td>{@code Double}
 * <tr><td>{@code byte[]}, {@code ByteBuffer}<td>bytes<td>{@code byte[]}
 * <tr><td>{@code Collection}, {@code Object[]}<td>list; also tuple as a result<td>{@code List}
 * <tr><td>{@code Map}<td>dict<td>{@code Map}, in order
 * <tr><td>{@link MSTensor}<td>Tensor<td>{@link MSTensor}
 * <tr><td>Other primitive arrays and typed buffers<td>A NumPy array<td>{@link MSTensor}
 * <tr><td>{@code PythonObject}, {@link PythonFunction}<td>Anything else<td>{@code PythonObject}
 * </table>
 */
public final class PythonObject implements AutoCloseable {
    private static final int DEEPEST = 100;

    final Handle handle;

    private PythonObject(Handle handle) {
        this.handle = Scope.join(handle);
    }

    /**
     * Imports {@code "module"} or {@code "module:name"}, from wherever {@link PythonFunction#of} does.
     *
     * @param name the Python name to import
     * @return a handle on the module or object
     * @throws MSTensorException if the name cannot be imported
     */
    public static PythonObject of(String name) {
        return new PythonObject(find(Calls.FUNCTION_FIND_OBJECT, name));
    }

    /**
     * Calls a method, with any values and {@link Keyword}s.
     *
     * @param <T> the type that the caller expects of the result
     * @param method the method's name
     * @param arguments the arguments to pass
     * @return the result, converted to Java
     * @throws PythonException if the Python code raises an exception
     */
    public <T> T invoke(String method, Object... arguments) {
        return run(open(), Arguments.required(method, "a method's name"), arguments, true);
    }

    /**
     * As {@link #invoke}, but the result stays in Python as it is, whatever its type.
     *
     * @param method the method's name
     * @param arguments the arguments to pass
     * @return a handle on the result
     * @throws PythonException if the Python code raises an exception
     */
    public PythonObject invokeForObject(String method, Object... arguments) {
        return run(open(), Arguments.required(method, "a method's name"), arguments, false);
    }

    /**
     * Calls the object itself, with any values and {@link Keyword}s.
     *
     * @param <T> the type that the caller expects of the result
     * @param arguments the arguments to pass
     * @return the result, converted to Java
     * @throws PythonException if the Python code raises an exception
     */
    public <T> T call(Object... arguments) {
        return run(open(), null, arguments, true);
    }

    /**
     * Reads an attribute.
     *
     * @param <T> the type that the caller expects of it
     * @param attribute the attribute's name
     * @return its value, converted to Java
     * @throws MSTensorException if the object is closed or has no such attribute
     */
    public <T> T get(String attribute) {
        return result(Bridge.call(Calls.FUNCTION_ATTRIBUTE, open(), Arguments.required(attribute, "a name")));
    }

    /** Lets go of the object, without calling any method of it. Closing again does nothing. */
    @Override
    public void close() {
        handle.release();
    }

    /** Returns Python's {@code str} of the object. It never throws. */
    @Override
    public String toString() {
        try {
            return handle.isOpen() ? Bridge.call(Calls.FUNCTION_TEXT, handle) : "PythonObject(<closed>)";
        } catch (MSTensorException e) {
            return "PythonObject(<unreadable: " + e.getMessage().lines().findFirst().orElse("") + ">)";
        }
    }

    /** Python holds the class loaders weakly, so that an application can still be unloaded. */
    static Handle find(String finder, String name) {
        Handle context = Handle.ofJavaObject(new WeakReference<>(Thread.currentThread().getContextClassLoader()));
        Handle own = Handle.ofJavaObject(new WeakReference<>(PythonObject.class.getClassLoader()));
        try {
            return Bridge.call(finder, name, List.of(context, own));
        } finally {
            context.release();
            own.release();
        }
    }

    /** Calls a method of the target, or the target itself if {@code method} is null. */
    static <T> T run(Handle target, String method, Object[] arguments, boolean converts) {
        List<Object> positional = new ArrayList<>();
        Map<String, Object> keywords = new LinkedHashMap<>();
        for (Object each : arguments == null ? new Object[1] : arguments) { // Java passes a lone null as the array.
            if (!(each instanceof Keyword)) {
                positional.add(argument(each, 0));
            } else if (keywords.containsKey(((Keyword) each).name)) {
                throw new TensorArgumentException("expected each keyword once, got "
                    + ((Keyword) each).name + " again");
            } else {
                keywords.put(((Keyword) each).name, argument(((Keyword) each).value, 0));
            }
        }
        return result(Bridge.call(Calls.FUNCTION_INVOKE, target, method, positional, keywords, converts));
    }

    private Handle open() {
        if (!handle.isOpen()) {
            throw new TensorStateException("expected an open PythonObject, got a closed one");
        }
        return handle;
    }

    private static Object argument(Object value, int depth) {
        if (depth > DEEPEST) {
            throw new TensorArgumentException("expected an argument nested at most " + DEEPEST
                + " deep, got a deeper or a cyclic one");
        }
        if (value instanceof PythonObject || value instanceof PythonFunction) {
            return value instanceof PythonObject ? ((PythonObject) value).open() : ((PythonFunction) value).function;
        }
        if (value instanceof Collection || value instanceof Object[]) {
            List<Object> items = new ArrayList<>();
            for (Object item : value instanceof Collection ? (Collection<?>) value : Arrays.asList((Object[]) value)) {
                items.add(argument(item, depth + 1));
            }
            return items;
        }
        if (value instanceof Map) {
            Map<Object, Object> entries = new LinkedHashMap<>();
            ((Map<?, ?>) value).forEach((key, item) -> {
                Object converted = argument(key, depth + 1);
                if (entries.containsKey(converted)) {
                    throw new TensorArgumentException("expected keys that differ in Python, got " + key + " again");
                }
                entries.put(converted, argument(item, depth + 1));
            });
            return entries;
        }
        if (value instanceof Path) {
            return Arguments.path((Path) value);
        }
        return value instanceof CharSequence || value instanceof Character ? value.toString() : value;
    }

    /** Python sends a result as a list of one. */
    @SuppressWarnings("unchecked")
    private static <T> T result(List<Object> boxed) {
        return (T) withObjects(boxed.get(0));
    }

    private static Object withObjects(Object value) {
        if (value instanceof List) {
            List<Object> items = new ArrayList<>(((List<?>) value).size());
            ((List<?>) value).forEach(item -> items.add(withObjects(item)));
            return items;
        }
        if (value instanceof Map) {
            Map<Object, Object> entries = new LinkedHashMap<>();
            ((Map<?, ?>) value).forEach((key, item) -> entries.put(withObjects(key), withObjects(item)));
            return entries;
        }
        return value instanceof Handle ? new PythonObject((Handle) value) : value;
    }
}
