package com.mindspore;

import com.mindspore.config.DataType;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.NestedArray;
import com.mindspore.internal.Values;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/**
 * Makes, joins, stores, prints and differentiates tensors. Bad input throws {@link MSTensorException}.
 *
 * <p>New tensors are on the default device, and have a value in graph mode too. A {@code dataType} is an
 * {@link ElementType}, or a code from {@link DataType}; without one, the type is that of the Java data, or else
 * float32.
 */
public final class Tensors extends TensorFunctions {
    private Tensors() {
    }

    /**
     * Copies a number, a boolean, a rectangular array of them, or a typed buffer. A {@code double} gives float64.
     *
     * @param data a number, a boolean, a rectangular array of them, or a typed buffer
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor of(Object data) {
        return fromData(data, null, null);
    }

    /**
     * Copies data into another type. Floats to integers, and values out of range, are refused: use astype. Java's bytes
     * count from 0 to 255 for uint8.
     *
     * @param data a number, a boolean, a rectangular array of them, or a typed buffer
     * @param dataType the element type
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor of(Object data, int dataType) {
        return fromData(data, null, dataType);
    }

    /**
     * Copies data into a shape with as many elements, in which one length may be -1.
     *
     * @param data a number, a boolean, a rectangular array of them, or a typed buffer
     * @param shape the length of each axis
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor of(Object data, int[] shape) {
        return fromData(data, Arguments.required(shape, "a shape"), null);
    }

    /**
     * Copies data into a shape and a type.
     *
     * @param data a number, a boolean, a rectangular array of them, or a typed buffer
     * @param shape the length of each axis
     * @param dataType the element type
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor of(Object data, int[] shape, int dataType) {
        return fromData(data, Arguments.required(shape, "a shape"), dataType);
    }

    /**
     * Makes a {@code cpu} tensor on a direct buffer's memory, with no copy, and keeps that memory valid. Writes to the
     * buffer show in the tensor until {@code setData} or {@code set} moves the tensor to memory of its own.
     *
     * @param buffer a direct buffer that holds exactly the tensor's elements
     * @param shape the length of each axis
     * @param dataType the element type
     * @return a tensor that shares the buffer's memory
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor wrap(ByteBuffer buffer, int[] shape, int dataType) {
        return wrap((Buffer) buffer, shape, dataType);
    }

    /**
     * As {@link #wrap(ByteBuffer, int[], int)}, for a typed buffer of the tensor's elements in native order.
     *
     * @param buffer a direct buffer that holds exactly the tensor's elements
     * @param shape the length of each axis
     * @param dataType the element type
     * @return a tensor that shares the buffer's memory
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor wrap(Buffer buffer, int[] shape, int dataType) {
        if (!Arguments.required(buffer, "a direct buffer").isDirect()) {
            throw new TensorArgumentException(
                "expected a direct buffer, got one on the heap: copy it with createTensor");
        }
        return Values.wrap(buffer, Arguments.required(shape, "a shape"), dataType);
    }

    /**
     * Makes a tensor whose elements are whatever its memory held.
     *
     * @param shape the length of each axis
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor empty(int... shape) {
        return empty(shape, DataType.kNumberTypeFloat32);
    }

    /**
     * Makes a tensor of a given type whose elements are whatever its memory held.
     *
     * @param shape the length of each axis
     * @param dataType the element type
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor empty(int[] shape, int dataType) {
        return Bridge.call(Calls.MAKING_EMPTY, Arguments.shape(shape), dataType);
    }

    /**
     * Makes zeros, for which {@link MSTensor#isZero} holds until they are written.
     *
     * @param shape the length of each axis
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor zeros(int... shape) {
        return zeros(shape, DataType.kNumberTypeFloat32);
    }

    /**
     * Makes zeros of a given type.
     *
     * @param shape the length of each axis
     * @param dataType the element type
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor zeros(int[] shape, int dataType) {
        return Bridge.call(Calls.MAKING_ZEROS, Arguments.shape(shape), dataType);
    }

    /**
     * Makes ones.
     *
     * @param shape the length of each axis
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor ones(int... shape) {
        return ones(shape, DataType.kNumberTypeFloat32);
    }

    /**
     * Makes ones of a given type.
     *
     * @param shape the length of each axis
     * @param dataType the element type
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor ones(int[] shape, int dataType) {
        return Bridge.call(Calls.MAKING_ONES, Arguments.shape(shape), dataType);
    }

    /**
     * Repeats a number or a boolean, whose type the tensor takes: {@code 2f} gives float32.
     *
     * @param shape the length of each axis
     * @param value the value of every element
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor full(int[] shape, Object value) {
        return filled(shape, value, null);
    }

    /**
     * Repeats a number or a boolean in a type that can hold it.
     *
     * @param shape the length of each axis
     * @param value the value of every element
     * @param dataType the element type
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor full(int[] shape, Object value, int dataType) {
        return filled(shape, value, dataType);
    }

    /**
     * Makes an identity matrix.
     *
     * @param size the number of rows and of columns
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor eye(int size) {
        return eye(size, size);
    }

    /**
     * Makes a matrix with ones on its diagonal and zeros elsewhere.
     *
     * @param rows the number of rows
     * @param columns the number of columns
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor eye(int rows, int columns) {
        return eye(rows, columns, DataType.kNumberTypeFloat32);
    }

    /**
     * Makes a matrix of a given type with ones on its diagonal and zeros elsewhere.
     *
     * @param rows the number of rows
     * @param columns the number of columns
     * @param dataType the element type
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor eye(int rows, int columns, int dataType) {
        return Bridge.call(Calls.MAKING_EYE, rows, columns, dataType);
    }

    /**
     * Makes a placeholder with no elements, for which {@link MSTensor#isNone} holds.
     *
     * @return a new tensor
     */
    public static MSTensor none() {
        return Bridge.call(Calls.MAKING_NONE);
    }

    /**
     * Draws normal values with mean 0 and standard deviation 0.01. The same two seeds give the same values on every
     * device and in Python. With no seeds, every call gives fresh ones.
     *
     * @param shape the length of each axis
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor randomNormal(int... shape) {
        return Bridge.call(Calls.MAKING_RANDOM_NORMAL, null, null, Arguments.shape(shape));
    }

    /**
     * Draws normal values with mean 0 and standard deviation {@code sigma}.
     *
     * @param shape the length of each axis
     * @param sigma the standard deviation
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor randomNormal(int[] shape, double sigma) {
        return Bridge.call(Calls.MAKING_RANDOM_NORMAL, null, null, Arguments.shape(shape), sigma);
    }

    /**
     * Draws normal values of a given float type, from two seeds.
     *
     * @param shape the length of each axis
     * @param sigma the standard deviation
     * @param dataType the element type
     * @param seed the first seed
     * @param seed2 the second seed
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor randomNormal(int[] shape, double sigma, int dataType, long seed, long seed2) {
        return Bridge.call(Calls.MAKING_RANDOM_NORMAL, seed, seed2, Arguments.shape(shape), sigma, dataType);
    }

    /**
     * Draws values evenly from -0.01 to 0.01.
     *
     * @param shape the length of each axis
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor uniform(int... shape) {
        return Bridge.call(Calls.MAKING_UNIFORM, null, null, Arguments.shape(shape));
    }

    /**
     * Draws values evenly from {@code -boundary} to {@code boundary}.
     *
     * @param shape the length of each axis
     * @param boundary the largest magnitude
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor uniform(int[] shape, double boundary) {
        return Bridge.call(Calls.MAKING_UNIFORM, null, null, Arguments.shape(shape), boundary);
    }

    /**
     * Draws uniform values of a given float type. Seeds work as in {@link #randomNormal(int...)}.
     *
     * @param shape the length of each axis
     * @param boundary the largest magnitude
     * @param dataType the element type
     * @param seed the first seed
     * @param seed2 the second seed
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor uniform(int[] shape, double boundary, int dataType, long seed, long seed2) {
        return Bridge.call(Calls.MAKING_UNIFORM, seed, seed2, Arguments.shape(shape), boundary, dataType);
    }

    /**
     * Makes a tensor by {@link InitType#NORMAL}.
     *
     * @param shape the length of each axis
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor initialize(int... shape) {
        return initialize(shape, InitType.NORMAL);
    }

    /**
     * Makes a tensor by an {@link InitType} or another initializer.
     *
     * @param shape the length of each axis
     * @param initializer the rule for the values
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor initialize(int[] shape, Initializer initializer) {
        return initialize(shape, initializer, DataType.kNumberTypeFloat32);
    }

    /**
     * Makes a tensor of a given type by an initializer.
     *
     * @param shape the length of each axis
     * @param initializer the rule for the values
     * @param dataType the element type
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor initialize(int[] shape, Initializer initializer, int dataType) {
        return Arguments.required(initializer, "an initializer").make(Arguments.required(shape, "a shape"), dataType);
    }

    /**
     * Makes a tensor of a given type by an initializer. Seeds work as in {@link #randomNormal(int...)}.
     *
     * @param shape the length of each axis
     * @param initializer the rule for the values
     * @param dataType the element type
     * @param seed the first seed
     * @param seed2 the second seed
     * @return a new tensor
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor initialize(int[] shape, Initializer initializer, int dataType, long seed, long seed2) {
        Arguments.required(initializer, "an initializer");
        return initializer.make(Arguments.required(shape, "a shape"), dataType, seed, seed2);
    }

    /**
     * {@return a new, named parameter with a tensor's value} A float one requires a gradient.
     *
     * @param tensor the first value
     * @param name the parameter's name
     * @throws TensorArgumentException if an argument is not as described
     */
    public static MSTensor parameter(MSTensor tensor, String name) {
        return Bridge.call(Calls.MAKING_PARAMETER, Arguments.tensor(tensor), Arguments.required(name, "a name"));
    }

    /**
     * Reads the first tensor of an npy file.
     *
     * @param path the file
     * @return a new tensor
     * @throws MSTensorException if the file is missing or damaged
     */
    public static MSTensor load(Path path) {
        return Bridge.call(Calls.MAKING_LOAD, Arguments.path(path), null);
    }

    /**
     * As {@link #load(Path)}, onto {@code "cpu"} or {@code "gpu"}.
     *
     * @param path the file
     * @param device where the result is to lie
     * @return a new tensor
     * @throws MSTensorException if the file is missing or damaged
     */
    public static MSTensor load(Path path, String device) {
        return Bridge.call(Calls.MAKING_LOAD, Arguments.path(path), Arguments.required(device, "a device"));
    }

    /**
     * Writes a tensor's value as an npy file, making missing folders. On an error the old file stays whole.
     *
     * @param path the file
     * @param tensor the tensor to write
     * @throws MSTensorException if the tensor is dead, or the file cannot be written
     */
    public static void save(Path path, MSTensor tensor) {
        Bridge.call(Calls.MAKING_SAVE, Arguments.path(path), Arguments.tensor(tensor));
    }

    /**
     * Reads the tensors of a safetensors or npz file, by name. bfloat16 widens exactly to float32.
     *
     * @param path the file
     * @return new tensors by name, in the saved order
     * @throws MSTensorException if the file is missing or damaged
     */
    public static Map<String, MSTensor> loadWeights(Path path) {
        return Bridge.call(Calls.MAKING_LOAD_WEIGHTS, Arguments.path(path), null);
    }

    /**
     * As {@link #loadWeights(Path)}, onto {@code "cpu"} or {@code "gpu"}.
     *
     * @param path the file
     * @param device where the result is to lie
     * @return new tensors by name, in the saved order
     * @throws MSTensorException if the file is missing or damaged
     */
    public static Map<String, MSTensor> loadWeights(Path path, String device) {
        return Bridge.call(Calls.MAKING_LOAD_WEIGHTS, Arguments.path(path), Arguments.required(device, "a device"));
    }

    /**
     * Writes tensors by name, as the suffix {@code .safetensors} or {@code .npz} says. An error keeps the old file.
     *
     * @param path the file
     * @param weights the tensors by name
     * @throws MSTensorException if a tensor is dead, or the file cannot be written
     */
    public static void saveWeights(Path path, Map<String, MSTensor> weights) {
        Bridge.call(Calls.MAKING_SAVE_WEIGHTS, Arguments.path(path), Arguments.required(weights, "weights"));
    }

    /**
     * Prints tensors to {@code System.out}, each from a new line. If one of them is unevaluated, the whole output waits
     * for this thread's next {@code evaluate}.
     *
     * @param tensors the tensors to print
     * @throws MSTensorException if a tensor is dead
     */
    public static void print(MSTensor... tensors) {
        Output.print(Arguments.tensors(tensors));
    }

    /**
     * Prints a caption and then tensors, as {@link #print(MSTensor...)} does.
     *
     * @param caption the text to print first
     * @param tensors the tensors to print
     * @throws MSTensorException if a tensor is dead
     */
    public static void print(String caption, MSTensor... tensors) {
        List<Object> items = new ArrayList<>(Arguments.tensors(tensors));
        items.add(0, caption);
        Output.print(items);
    }

    /**
     * Prints pairs of a caption and a tensor, from {@link Map#entry}, as {@link #print(MSTensor...)} does.
     *
     * @param pairs each caption with its tensor
     * @throws MSTensorException if a tensor is dead
     */
    public static void print(List<? extends Map.Entry<String, MSTensor>> pairs) {
        List<Object> items = new ArrayList<>();
        for (Map.Entry<String, MSTensor> pair : Arguments.required(pairs, "a list of pairs")) {
            items.add(Arguments.required(pair, "a caption and a tensor").getKey());
            items.add(pair.getValue());
        }
        Output.print(items);
    }

    /**
     * Appends what {@link #print(MSTensor...)} would show to a text file, making missing folders.
     *
     * @param tensor the tensor to write
     * @param path the file
     * @throws MSTensorException if the tensor is dead, or the file cannot be written
     */
    public static void logTensor(MSTensor tensor, Path path) {
        logTensor(tensor, path, true);
    }

    /**
     * Writes what {@link #print(MSTensor...)} would show to a text file, after its old text or in its place.
     *
     * @param tensor the tensor to write
     * @param path the file
     * @param append whether to keep the file's old text
     * @throws MSTensorException if the tensor is dead, or the file cannot be written
     */
    public static void logTensor(MSTensor tensor, Path path, boolean append) {
        Output.log(tensor, path, append);
    }

    /**
     * Puts this thread in graph mode until the result is closed.
     *
     * @return the mode, which ends when it is closed
     */
    public static GraphMode graphMode() {
        return new GraphMode();
    }

    /**
     * {@return new tensors with the values of these, whose shared work is done once}
     *
     * @param tensors the tensors to compute
     * @throws MSTensorException if a tensor is dead, or an index is out of range
     */
    public static List<MSTensor> evaluate(MSTensor... tensors) {
        return Output.evaluate(Arguments.tensors(tensors));
    }

    /**
     * {@return the gradient that {@link #valueAndGrad(UnaryOperator, MSTensor)} describes}
     *
     * @param function gets a stand-in for {@code at}, and returns a float tensor of one element
     * @param at the point at which to differentiate, of a float type
     * @throws MSTensorException if the argument or the function's result is not as described
     */
    public static MSTensor grad(UnaryOperator<MSTensor> function, MSTensor at) {
        return valueAndGrad(function, at).gradAlone();
    }

    /**
     * {@return the gradients that {@link #valueAndGrad(Function, List)} describes}
     *
     * @param function gets a stand-in for {@code at}, and returns a float tensor of one element
     * @param at the point at which to differentiate, of a float type
     * @throws MSTensorException if the argument or the function's result is not as described
     */
    public static List<MSTensor> grad(Function<List<MSTensor>, MSTensor> function, List<MSTensor> at) {
        return valueAndGrad(function, at).gradAlone();
    }

    /**
     * Calls a function once, on this thread, and returns its result and its gradient at a float tensor.
     *
     * <p>The function gets a stand-in for the tensor, and must return a float tensor of one element. It may take
     * gradients itself. The tensors that it makes are freed when it ends, and what it throws reaches the caller.
     *
     * @param function gets a stand-in for {@code at}, and returns a float tensor of one element
     * @param at the point at which to differentiate, of a float type
     * @return the function's result and its gradient
     * @throws MSTensorException if the argument or the function's result is not as described
     */
    public static ValueAndGrad<MSTensor> valueAndGrad(UnaryOperator<MSTensor> function, MSTensor at) {
        Arguments.required(function, "a function");
        ValueAndGrad<List<MSTensor>> result =
            ValueAndGrad.of(traced -> function.apply(traced.get(0)), List.of(Arguments.tensor(at)));
        return new ValueAndGrad<>(result.value(), result.grad().get(0));
    }

    /**
     * As {@link #valueAndGrad(UnaryOperator, MSTensor)}, for several tensors. A frozen parameter gets zeros.
     *
     * @param function gets a stand-in for {@code at}, and returns a float tensor of one element
     * @param at the point at which to differentiate, of a float type
     * @return the function's result and its gradient
     * @throws MSTensorException if the argument or the function's result is not as described
     */
    public static ValueAndGrad<List<MSTensor>> valueAndGrad(Function<List<MSTensor>, MSTensor> function,
        List<MSTensor> at) {
        return ValueAndGrad.of(Arguments.required(function, "a function"), at);
    }

    /**
     * As {@link #valueAndGrad(Function, List)}, for tensors by name, such as a model's parameters.
     *
     * @param function gets a stand-in for each tensor, under its name, and returns a float tensor of one element
     * @param at the float tensors
     * @return the function's result, and each gradient under its tensor's name
     * @throws MSTensorException if a tensor or the result is not as described
     */
    public static ValueAndGrad<Map<String, MSTensor>> valueAndGrad(Function<Map<String, MSTensor>, MSTensor> function,
        Map<String, MSTensor> at) {
        return ValueAndGrad.of(Arguments.required(function, "a function"), Arguments.required(at, "a map of tensors"));
    }

    /**
     * Returns the gradients that {@link #valueAndGrad(Function, Map)} describes.
     *
     * @param function gets a stand-in for each tensor, under its name, and returns a float tensor of one element
     * @param at the float tensors
     * @return each gradient under its tensor's name
     * @throws MSTensorException if a tensor or the result is not as described
     */
    public static Map<String, MSTensor> grad(Function<Map<String, MSTensor>, MSTensor> function,
        Map<String, MSTensor> at) {
        return valueAndGrad(function, at).gradAlone();
    }

    /**
     * Compiles a function. It is traced once for each shape, type and device of its argument, and from then on its ops
     * are replayed as fused kernels, in one call to Python. Any number of threads may share it.
     *
     * <p>The function may write to its argument and to the tensors that it reaches otherwise, whose values it reads
     * anew at each call. It is traced again when a field that it reads has changed, so keep a number that changes at
     * every call in a tensor. It cannot read a tensor's value. The tensors that it makes are freed when it ends.
     *
     * @param function the function to compile
     * @return the compiled function, whose results the caller owns
     */
    public static CompiledFunction.Unary compile(UnaryOperator<MSTensor> function) {
        return new CompiledFunction.Unary(Arguments.required(function, "a function"));
    }

    /**
     * Compiles a function of two tensors, in the same way as {@link #compile(UnaryOperator)}.
     *
     * @param function the function to compile
     * @return the compiled function
     */
    public static CompiledFunction.Binary compile(BinaryOperator<MSTensor> function) {
        return new CompiledFunction.Binary(Arguments.required(function, "a function"));
    }

    /**
     * Compiles a function with any number of arguments and results, as {@link #compile(UnaryOperator)} does.
     *
     * @param function the function to compile
     * @return the compiled function
     */
    public static CompiledFunction.OfList compileList(UnaryOperator<List<MSTensor>> function) {
        return new CompiledFunction.OfList(Arguments.required(function, "a function"));
    }

    /**
     * Counts this process's live tensors and models, its cache hits, and the work done on GPUs.
     *
     * @return the counts at this moment
     */
    public static Stats stats() {
        return new Stats(Bridge.call(Calls.ASKING_COUNTERS));
    }

    private static MSTensor fromData(Object data, int[] shape, Integer dataType) {
        if (data instanceof ByteBuffer) {
            throw new TensorArgumentException("expected elements, got a ByteBuffer: pass a typed view such as "
                + "asFloatBuffer(), or give raw bytes to createTensor or wrap");
        }
        NestedArray array = new NestedArray(data instanceof Buffer && shape != null
            ? Values.contents((Buffer) data, Arrays.stream(shape).asLongStream().reduce(1, (a, b) -> a * b)) : data);
        return Bridge.call(Calls.MAKING_OF, array, Bridge.tuple(shape == null ? array.shape() : shape), dataType);
    }

    private static MSTensor filled(int[] shape, Object value, Integer dataType) {
        NestedArray array = new NestedArray(value);
        return Bridge.call(Calls.MAKING_FULL, Arguments.shape(shape), array, Bridge.tuple(array.shape()), dataType);
    }
}
