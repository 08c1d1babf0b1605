package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;

/**
 * A source of random tensors that are drawn on the device, and afresh at each call of a compiled function.
 *
 * <pre>{@code
 * TensorRandom random = new TensorRandom(42);
 * MSTensor weight = random.normal(new int[] {10, 512}, 0, 0.02);
 * MSTensor order = random.permutation(1000);
 * }</pre>
 *
 * <p>A seed gives the same integers, permutations and uniform floats on every device, and as Python's
 * {@code mstensor.random.Generator}. Threads may share a generator. It needs no closing.
 */
public final class TensorRandom {
    private static final TensorRandom DEFAULT = new TensorRandom((Handle) null);

    /** Null for the default generator. */
    private final Handle generator;

    /**
     * Makes a generator on the default device that starts from fresh entropy.
     *
     * @throws MSTensorException if a function is being compiled, which would keep one seed for good
     */
    public TensorRandom() {
        this(Bridge.<Handle>call(Calls.RANDOM_OPEN_GENERATOR, null, null));
    }

    /**
     * Makes a generator on the default device.
     *
     * @param seed any number, 0 included
     */
    public TensorRandom(long seed) {
        this(Bridge.<Handle>call(Calls.RANDOM_OPEN_GENERATOR, seed, null));
    }

    /**
     * Makes a generator on a given device.
     *
     * @param seed any number, 0 included
     * @param device where it draws
     * @throws MSTensorException if there is no such device
     */
    public TensorRandom(long seed, Device device) {
        this(seed, Arguments.name(device));
    }

    /**
     * Makes a generator on a device that is given by its name.
     *
     * @param seed any number, 0 included
     * @param device {@code "cpu"} or {@code "gpu"}
     * @throws MSTensorException if there is no such device
     */
    public TensorRandom(long seed, String device) {
        this(Bridge.<Handle>call(Calls.RANDOM_OPEN_GENERATOR, seed, Arguments.required(device, "a device")));
    }

    private TensorRandom(Handle generator) {
        this.generator = generator;
    }

    /**
     * Returns the generator that ops such as {@link MSTensor#dropout(double)} use.
     *
     * @return the default generator, which Python's {@code mstensor.random} shares
     */
    public static TensorRandom getDefault() {
        return DEFAULT;
    }

    /**
     * Restarts the default generator, and decides what {@link Tensors#randomNormal(int...)} and the like give.
     *
     * @param seed any number, 0 included
     * @throws MSTensorException if a function is being compiled
     */
    public static void seed(long seed) {
        Bridge.call(Calls.RANDOM_SEED, seed);
    }

    /**
     * Draws float32 values evenly from 0 to below 1.
     *
     * @param shape the result's shape
     * @return a new tensor
     */
    public MSTensor uniform(int... shape) {
        return uniform(shape, 0, 1);
    }

    /**
     * Draws float32 values evenly from a range.
     *
     * @param shape the result's shape
     * @param low the least value
     * @param high the bound, which is never drawn
     * @return a new tensor
     * @throws MSTensorException if {@code high} is below {@code low}
     */
    public MSTensor uniform(int[] shape, double low, double high) {
        return uniform(shape, low, high, ElementType.FLOAT32);
    }

    /**
     * Draws values of a float type evenly from a range.
     *
     * @param shape the result's shape
     * @param low the least value
     * @param high the bound, which is never drawn
     * @param type the result's type
     * @return a new tensor
     * @throws MSTensorException if {@code high} is below {@code low}, or the type is no float type
     */
    public MSTensor uniform(int[] shape, double low, double high, ElementType type) {
        return draw("uniform", Arguments.code(type), Arguments.shape(shape), low, high);
    }

    /**
     * Draws float32 values from the normal distribution with mean 0 and standard deviation 1.
     *
     * @param shape the result's shape
     * @return a new tensor
     */
    public MSTensor normal(int... shape) {
        return normal(shape, 0, 1);
    }

    /**
     * Draws float32 values from a normal distribution.
     *
     * @param shape the result's shape
     * @param mean the mean
     * @param std the standard deviation
     * @return a new tensor
     * @throws MSTensorException if {@code std} is negative
     */
    public MSTensor normal(int[] shape, double mean, double std) {
        return normal(shape, mean, std, ElementType.FLOAT32);
    }

    /**
     * Draws values of a float type from a normal distribution.
     *
     * @param shape the result's shape
     * @param mean the mean
     * @param std the standard deviation
     * @param type the result's type
     * @return a new tensor
     * @throws MSTensorException if {@code std} is negative, or the type is no float type
     */
    public MSTensor normal(int[] shape, double mean, double std, ElementType type) {
        return draw("normal", Arguments.code(type), Arguments.shape(shape), mean, std);
    }

    /**
     * Draws int64 values evenly from a range.
     *
     * @param shape the result's shape
     * @param low the least value
     * @param high the bound, which is never drawn
     * @return a new tensor
     * @throws MSTensorException if the range is empty
     */
    public MSTensor integers(int[] shape, long low, long high) {
        return integers(shape, low, high, ElementType.INT64);
    }

    /**
     * Draws values of an integer type evenly from a range.
     *
     * @param shape the result's shape
     * @param low the least value
     * @param high the bound, which is never drawn
     * @param type the result's type
     * @return a new tensor
     * @throws MSTensorException if the range is empty, or does not fit the type
     */
    public MSTensor integers(int[] shape, long low, long high, ElementType type) {
        return draw("integers", Arguments.code(type), Arguments.shape(shape), low, high);
    }

    /**
     * Draws an order of the numbers from 0 to below {@code n}.
     *
     * @param n how many numbers there are
     * @return a new int64 vector
     * @throws MSTensorException if {@code n} is negative
     */
    public MSTensor permutation(int n) {
        return draw("permutation", null, n);
    }

    /**
     * Draws a class for each row of logits, each as likely as its softmax.
     *
     * @param logits scores with the classes on the last axis
     * @return int64 indices, in the shape of the other axes
     * @throws MSTensorException if there are no classes
     */
    public MSTensor categorical(MSTensor logits) {
        return draw("categorical", null, Arguments.tensor(logits));
    }

    /**
     * As {@link MSTensor#dropout(double)}, with this generator's numbers.
     *
     * @param x the values
     * @param p the probability that an element becomes 0
     * @return a new tensor
     * @throws MSTensorException if {@code p} is not from 0 to 1
     */
    public MSTensor dropout(MSTensor x, double p) {
        return GraphMode.call(Calls.RANDOM_DROPOUT, generator, Arguments.tensor(x), p);
    }

    /**
     * Returns a copy of the state, which a weights file can hold.
     *
     * @return a new tensor of four uint32
     */
    public MSTensor getState() {
        return Bridge.call(Calls.RANDOM_GET_STATE, generator);
    }

    /**
     * Restores a saved state.
     *
     * @param state what {@link #getState} gave, here or in Python
     * @throws MSTensorException if the tensor is no such state
     */
    public void setState(MSTensor state) {
        Bridge.call(Calls.RANDOM_SET_STATE, generator, Arguments.tensor(state));
    }

    private MSTensor draw(String method, Integer dataType, Object... arguments) {
        return GraphMode.call(Calls.RANDOM_DRAW, generator, method, arguments, dataType);
    }
}
