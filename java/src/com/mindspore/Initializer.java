package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import java.nio.file.Path;
import java.util.List;

/** A rule for a new tensor's values: an {@link InitType}, one that the methods here give, or a lambda of your own. */
@FunctionalInterface
public interface Initializer {
    /**
     * Makes a tensor from two seeds. The same seeds, 0 included, must give the same values.
     *
     * @param shape the tensor's shape
     * @param dataType the tensor's type
     * @param seed the first seed
     * @param seed2 the second seed
     * @return the new tensor
     */
    MSTensor make(int[] shape, int dataType, long seed, long seed2);

    /**
     * Makes a tensor with fresh values.
     *
     * @param shape the tensor's shape
     * @param dataType the tensor's type
     * @return the new tensor
     * @throws MSTensorException if the values are random and a function is being compiled, which would keep them
     */
    default MSTensor make(int[] shape, int dataType) {
        List<Number> seeds = Bridge.call(Calls.MAKING_FRESH_SEEDS);
        return make(shape, dataType, seeds.get(0).longValue(), seeds.get(1).longValue());
    }

    /**
     * Normal values with mean 0 and standard deviation {@code sigma}.
     *
     * @param sigma the standard deviation
     * @return the initializer
     */
    static Initializer randomNormal(double sigma) {
        return inPython("RandomNormalInitializer", sigma);
    }

    /**
     * Normal values with mean 0 that lie from -2 to 2.
     *
     * @param sigma the standard deviation
     * @return the initializer
     */
    static Initializer truncatedNormal(double sigma) {
        return inPython("TruncatedNormalInitializer", sigma);
    }

    /**
     * Normal values with mean 0 that lie from {@code left} to {@code right}, which are not counted in sigmas.
     *
     * @param sigma the standard deviation
     * @param left the lower bound
     * @param right the upper bound
     * @return the initializer
     */
    static Initializer truncatedNormal(double sigma, double left, double right) {
        return inPython("TruncatedNormalInitializer", sigma, left, right);
    }

    /**
     * Values spread evenly from {@code -range} to {@code range}.
     *
     * @param range the largest magnitude
     * @return the initializer
     */
    static Initializer uniform(double range) {
        return inPython("UniformInitializer", range);
    }

    /**
     * Values spread evenly within {@code gain * sqrt(6 / (fanIn + fanOut))}, for shapes {@code [out, in, ...]}.
     *
     * @param gain a factor for the bound
     * @return the initializer
     */
    static Initializer xavierUniform(double gain) {
        return inPython("XavierUniformInitializer", gain);
    }

    /**
     * The first array of an npy file, which has the tensor's shape or is flat.
     *
     * @param file the file to read
     * @return the initializer
     */
    static Initializer readFile(Path file) {
        return inPython("ReadFileInitializer", Arguments.path(file));
    }

    private static Initializer inPython(String name, Object... settings) {
        return new Initializer() {
            @Override
            public MSTensor make(int[] shape, int dataType, long seed, long seed2) {
                return seeded(shape, dataType, seed, seed2);
            }

            @Override
            public MSTensor make(int[] shape, int dataType) {
                return seeded(shape, dataType, null, null);
            }

            private MSTensor seeded(int[] shape, int dataType, Long seed, Long seed2) {
                return Bridge.call(Calls.MAKING_INITIALIZE, Arguments.shape(shape), dataType, seed, seed2, name,
                    settings);
            }
        };
    }
}
