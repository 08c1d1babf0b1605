package com.mindspore;

import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.floats;
import static com.mindspore.config.DataType.kNumberTypeBool;
import static com.mindspore.config.DataType.kNumberTypeFloat16;
import static com.mindspore.config.DataType.kNumberTypeFloat32;
import static com.mindspore.config.DataType.kNumberTypeFloat64;
import static com.mindspore.config.DataType.kNumberTypeInt32;
import static com.mindspore.config.DataType.kNumberTypeInt64;
import static com.mindspore.config.DataType.kNumberTypeInt8;
import static com.mindspore.config.DataType.kNumberTypeUInt32;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MakersTest extends OnDevice {
    private static final int[] MANY = {200, 100};

    @TempDir
    Path folder;

    private static void assertDeviation(double sigma, MSTensor draws) {
        double variance = Arrays.stream(draws.toDoubleArray()).map(x -> x * x).average().getAsDouble();
        assertEquals(sigma, Math.sqrt(variance), sigma * 0.05);
    }

    private static void assertSpans(double low, double high, MSTensor draws) {
        DoubleSummaryStatistics range = Arrays.stream(draws.toDoubleArray()).summaryStatistics();
        assertEquals(low, range.getMin(), (high - low) * 0.01);
        assertEquals(high, range.getMax(), (high - low) * 0.01);
    }

    @Test
    void dataKeepsItsJavaTypeUnlessAnotherIsGiven() {
        assertEquals(kNumberTypeFloat64, Tensors.of(1.0).getDataType());
        assertEquals(kNumberTypeInt64, Tensors.of(1L).getDataType());
        assertEquals(kNumberTypeInt8, Tensors.of(new byte[] {-1}).getDataType());
        assertTensor(Tensors.of(new byte[] {-1}), shape(1), -1);
        assertTensor(Tensors.of(true), shape(), 1);
        assertTensor(Tensors.of(new float[0][0]), shape(0, 0));
        MSTensor converted = Tensors.of(new int[] {1, 2, 3, 4}, shape(-1, 2), kNumberTypeUInt32);
        assertEquals(kNumberTypeUInt32, converted.getDataType());
        assertTensor(converted, shape(2, 2), 1, 2, 3, 4);
    }

    @Test
    void badDataIsRefused() {
        assertRefused(() -> Tensors.of(1.5f, kNumberTypeInt32), "int32", "float32", "astype");
        assertRefused(() -> Tensors.of(-1, kNumberTypeUInt32), "0 to 4294967295", "-1");
        assertRefused(() -> Tensors.of(new int[3], shape(2, 2)), "3 elements", "(2, 2)");
        assertRefused(() -> Tensors.of(1, 99), "99");
        assertRefused(() -> Tensors.of("1"), "String");
        assertRefused(() -> Tensors.of(null), "null");
        assertRefused(() -> Tensors.of(1, (int[]) null), "a shape, got null");
        assertRefused(() -> Tensors.zeros(-1), "0 or more");
        assertRefused(() -> Tensors.full(shape(2), new int[2]), "one number");
        assertRefused(() -> Tensors.initialize(shape(2), null), "an initializer, got null");
        assertRefused(() -> Tensors.initialize(shape(2), Initializer.uniform(-1)), "range", "-1");
        assertRefused(() -> Tensors.parameter(floats(1), null), "a name, got null");
    }

    @Test
    void constants() {
        assertTensor(Tensors.ones(1, 2), shape(1, 2), 1, 1);
        assertArrayEquals(new boolean[] {true}, Tensors.ones(shape(1), kNumberTypeBool).getBooleanData());
        assertArrayEquals(new float[] {2, 2}, Tensors.full(shape(2), 2f).getFloatData());
        assertArrayEquals(new int[] {7}, Tensors.full(shape(1), 7).getIntData());
        assertEquals(kNumberTypeFloat16, Tensors.full(shape(1), 7, kNumberTypeFloat16).getDataType());
        assertTensor(Tensors.eye(2, 3), shape(2, 3), 1, 0, 0, 0, 1, 0);
        assertTensor(Tensors.eye(2), shape(2, 2), 1, 0, 0, 1);
        assertTensor(Tensors.initialize(shape(2), InitType.ONE), shape(2), 1, 1);
        assertTrue(Tensors.initialize(shape(2), InitType.ZERO).isZero());
        assertEquals(12, Tensors.empty(3).size());
    }

    @Test
    void zerosAndNoneKnowWhatTheyAre() {
        MSTensor zeros = Tensors.zeros(2);
        assertTensor(zeros, shape(2), 0, 0);
        assertTrue(zeros.isZero() && Tensors.none().isNone());
        zeros.setData(new float[] {0, 1});
        assertFalse(zeros.isZero() || zeros.isNone());
    }

    @Test
    void randomValuesHaveTheirSpread() {
        assertDeviation(0.01, Tensors.randomNormal(MANY));
        assertDeviation(3, Tensors.randomNormal(MANY, 3));
        assertDeviation(0.01, Tensors.initialize(MANY));
        assertDeviation(0.01, Tensors.initialize(MANY, InitType.TRUNCNORM));
        assertDeviation(2, Tensors.initialize(MANY, Initializer.randomNormal(2)));
        assertSpans(-0.01, 0.01, Tensors.uniform(MANY));
        assertSpans(-3, 3, Tensors.uniform(MANY, 3));
        assertSpans(-0.07, 0.07, Tensors.initialize(MANY, InitType.UNIFORM));
        assertSpans(-5, 5, Tensors.initialize(MANY, Initializer.uniform(5)));
        assertSpans(-2, 2, Tensors.initialize(MANY, Initializer.truncatedNormal(3)));
        assertSpans(-1, 0.5, Tensors.initialize(MANY, Initializer.truncatedNormal(1, -1, 0.5)));
        double xavier = Math.sqrt(6.0 / 300);
        assertSpans(-xavier, xavier, Tensors.initialize(MANY, InitType.XAVIERUNIFORM));
        assertSpans(-2 * xavier, 2 * xavier, Tensors.initialize(MANY, Initializer.xavierUniform(2)));
        assertNotEquals(Tensors.randomNormal(4).toString(), Tensors.randomNormal(4).toString());
    }

    @Test
    void anInitializerMayBeAFileOrALambda() {
        Path file = folder.resolve("new folder").resolve("权重.npy");
        Tensors.save(file, floats(1, 2, 3, 4));
        assertTensor(Tensors.load(file), shape(4), 1, 2, 3, 4);
        assertEquals("cpu", Tensors.load(file, "cpu").device());
        assertEquals("gpu", Tensors.load(file, "gpu").device().substring(0, 3));
        assertTensor(Tensors.initialize(shape(2, 2), Initializer.readFile(file)), shape(2, 2), 1, 2, 3, 4);
        Initializer own = (shape, dataType, seed, seed2) -> Tensors.full(shape, seed - seed2, dataType);
        assertTensor(Tensors.initialize(shape(1), own, kNumberTypeFloat32, 5, 2), shape(1), 3);
    }

    @Test
    void aFileHoldsTensorsInSequence() {
        Path path = folder.resolve("test.npy");
        try (NpyFile file = new NpyFile(path, "wb")) {
            file.save(Tensors.of(new float[] {1, 2, 3, 4, 5, 6}, shape(2, 3)));
            file.save(Tensors.of(new boolean[] {true, false, true}));
            assertRefused(file::load, "'rb'", "'wb'");
        }
        NpyFile file = new NpyFile(path, "rb");
        assertTensor(file.load(), shape(2, 3), 1, 2, 3, 4, 5, 6);
        assertArrayEquals(new boolean[] {true, false, true}, file.load().getBooleanData());
        assertRefused(file::load, "test.npy");
        file.close();
        file.close();
        assertRefused(file::load, "closed");
    }

    @Test
    void aFailedSaveLeavesTheOldFile() throws IOException {
        Path path = Files.writeString(folder.resolve("old.npy"), "old");
        try (NpyFile file = new NpyFile(path, "wb")) {
            assertRefused(() -> file.save(new MSTensor()), "live tensor");
        }
        assertRefused(() -> Tensors.save(path, null), "a tensor, got null");
        assertEquals("old", Files.readString(path));
        assertArrayEquals(new String[] {"old.npy"}, folder.toFile().list());
        assertRefused(() -> Tensors.load(path), "old.npy");
        assertRefused(() -> Tensors.load(folder.resolve("missing.npy")), "missing.npy");
        assertRefused(() -> Tensors.load(null), "a path, got null");
        assertRefused(() -> new NpyFile(path, "ab"), "'rb' or 'wb'", "'ab'");
    }
}
