package com.mindspore;

import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.counting;
import static com.mindspore.Fixtures.floats;
import static com.mindspore.Index.all;
import static com.mindspore.Index.at;
import static com.mindspore.Index.ellipsis;
import static com.mindspore.Index.from;
import static com.mindspore.Index.newAxis;
import static com.mindspore.Index.slice;
import static com.mindspore.Index.until;
import static com.mindspore.config.DataType.kNumberTypeFloat16;
import static com.mindspore.config.DataType.kNumberTypeFloat32;
import static com.mindspore.config.DataType.kNumberTypeInt16;
import static com.mindspore.config.DataType.kNumberTypeInt32;
import static com.mindspore.config.DataType.kNumberTypeInt8;
import static com.mindspore.config.DataType.kNumberTypeUInt32;
import static com.mindspore.config.DataType.kNumberTypeUInt64;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.OptionalInt;
import org.junit.jupiter.api.Test;

class OpsTest extends OnDevice {
    @Test
    void aLongKeepsAnIntegerTypeAndADoubleDoesNot() {
        MSTensor x = Tensors.of(new int[] {16_777_217, -7});
        assertArrayEquals(new int[] {33_554_434, -14}, x.mul(2).getIntData());
        assertArrayEquals(new int[] {-16_777_216, 8}, MSTensor.sub(1, x).getIntData());
        assertEquals(kNumberTypeFloat32, x.div(2).getDataType());
        assertEquals(-3.5, x.mul(0.5).get(1).doubleValue());
        assertRefused(() -> x.add(1L << 40), "fits int32", "1099511627776");
    }

    @Test
    void composedOps() {
        MSTensor x = Tensors.of(new float[][] {{1, 2}, {3, 5}});
        assertTensor(x.matmul(floats(10, 1)), shape(2), 12, 35);
        assertTensor(x.clip(1.5, 4), shape(2, 2), 1.5, 2, 3, 4);
        assertTensor(x.clip(floats(2, 0), floats(9, 4)), shape(2, 2), 2, 2, 3, 4);
        assertArrayEquals(new int[] {2, 2, 3, 3}, x.astype(kNumberTypeInt32).clip(2, 3).getIntData());
        double one = 1 / (1 + Math.exp(1));
        double two = 1 / (1 + Math.exp(2));
        double three = 1 / (1 + Math.exp(3));
        assertTensor(x.softmax(), shape(2, 2), one, 1 - one, two, 1 - two);
        assertTensor(x.softmax(0), shape(2, 2), two, three, 1 - two, 1 - three);
    }

    @Test
    void movement() {
        MSTensor x = Tensors.of(counting(6), shape(2, 3));
        assertTensor(x.permuteDims(1, 0), shape(3, 2), 0, 3, 1, 4, 2, 5);
        assertTensor(floats(1, 2).broadcastTo(2, 2), shape(2, 2), 1, 2, 1, 2);
        assertTensor(x.expandDims(0, -1).squeeze(0), shape(2, 3, 1), 0, 1, 2, 3, 4, 5);
        assertTensor(x.expandDims(0, -1).squeeze(), shape(2, 3), 0, 1, 2, 3, 4, 5);
        assertTensor(x.take(Tensors.of(new int[] {-1, 1})), shape(2), 5, 1);
        assertTensor(x.take(Tensors.of(new int[] {-1, 1}), 1), shape(2, 2), 2, 1, 5, 4);
        assertTensor(Tensors.concat(List.of(floats(1), floats(2, 3)), 0), shape(3), 1, 2, 3);
        assertTensor(Tensors.concat(List.of(x.get(1), Tensors.arange(1.5))), shape(5), 3, 4, 5, 0, 1);
        assertTensor(Tensors.stack(List.of(floats(1, 2), floats(3, 4))), shape(2, 2), 1, 2, 3, 4);
        assertTensor(Tensors.stack(List.of(floats(1, 2), floats(3, 4)), 1), shape(2, 2), 1, 3, 2, 4);
    }

    @Test
    void indexing() {
        MSTensor x = Tensors.of(counting(24), shape(2, 3, 4));
        assertTensor(x.get(1, -1), shape(4), 20, 21, 22, 23);
        assertTensor(x.get(at(1), slice(0, 2), from(3)), shape(2, 1), 15, 19);
        assertTensor(x.get(until(1), ellipsis(), at(0), newAxis()), shape(1, 3, 1), 0, 4, 8);
        assertTensor(x.get(at(0), at(0), all().step(-2)), shape(2), 3, 1);
        assertRefused(() -> x.get(2), "from -2 to 1", "got 2");
        assertRefused(() -> x.get(all().step(0)), "step other than 0");
        assertRefused(() -> at(1).step(2), "expected a slice");
    }

    @Test
    void everyTypeCanBeRead() {
        MSTensor unsigned = Tensors.of(new long[] {4_000_000_000L}, kNumberTypeUInt32);
        assertArrayEquals(new long[] {4_000_000_000L}, unsigned.toLongArray());
        assertEquals(4_000_000_000L, unsigned.longValue());
        assertEquals(Long.MAX_VALUE, Tensors.of(Long.MAX_VALUE).longValue());
        assertArrayEquals(new long[] {-300}, Tensors.of(new short[] {-300}).toLongArray());
        assertArrayEquals(new double[] {2048}, Tensors.of(2049f, kNumberTypeFloat16).toDoubleArray());
        assertEquals(0.1, Tensors.of(0.1).doubleValue());
        assertTrue(floats(2).greater(1).booleanValue());
        assertFalse(floats(2).less(1).booleanValue());

        ByteBuffer allBits = ByteBuffer.allocate(8).putLong(0, -1);
        MSTensor largest = MSTensor.createTensor("", kNumberTypeUInt64, shape(1), allBits);
        assertRefused(largest::toLongArray, "18446744073709551615");
        assertRefused(largest::longValue, "18446744073709551615");
        assertRefused(floats(1.5f)::longValue, "astype");
        assertRefused(floats(1, 2)::doubleValue, "1 element", "got 2");
    }

    @Test
    void givenQuantisationRoundsHalvesToEvenAndSaturates() {
        QuantParam param = new QuantParam(8, 1, 0.5);
        MSTensor q = floats(0.25f, 0.75f, -1, 100).quantize(param);
        assertEquals(kNumberTypeInt8, q.getDataType());
        assertTensor(q, shape(4), 1, 3, -1, 127);
        assertEquals(List.of(param), q.to("cpu").getQuantParams());
        assertEquals(OptionalInt.empty(), q.getQuantAxis());
        assertTensor(q.dequantize(), shape(4), 0, 1, -1, 63);

        List<QuantParam> columns = List.of(new QuantParam(16, 0, 1), new QuantParam(16, 10, 0.125));
        MSTensor along = Tensors.of(new float[][] {{300, 2}}).quantize(columns, -1);
        assertEquals(kNumberTypeInt16, along.getDataType());
        assertTensor(along, shape(1, 2), 300, 26);
        assertEquals(columns, along.getQuantParams());
        assertEquals(OptionalInt.of(1), along.getQuantAxis());
    }

    @Test
    void calibratedQuantisationCoversZero() {
        assertEquals(List.of(new QuantParam(4, -8, 2)), floats(10, 30).quantize(4).getQuantParams());
        MSTensor rows = Tensors.of(new float[][] {{1, 3}, {-6, -2}}).quantize(2, 0);
        assertEquals(List.of(new QuantParam(2, -2, 1), new QuantParam(2, 1, 2)), rows.getQuantParams());
        assertEquals(List.of(), floats(1).getQuantParams());
        assertRefused(() -> floats(1).quantize(new QuantParam(17, 0, 1)), "2 to 16", "17");
        assertRefused(floats(1)::dequantize, "quant_params");
    }

    @Test
    void badOperandsAreNamed() {
        MSTensor x = floats(1, 2);
        assertRefused(() -> x.add(floats(1, 2, 3)), "(2,)", "(3,)");
        assertRefused(() -> x.sum(1), "from -1 to 0", "got 1");
        assertRefused(() -> x.add(new MSTensor()), "live tensor");
        assertRefused(() -> x.add(null), "a tensor, got null");
        assertRefused(() -> x.clip(null, x), "a tensor, got null");
        assertRefused(() -> x.sum(null, true), "axes, got null");
        assertRefused(() -> x.get(all(), null), "an index, got null");
        assertRefused(() -> x.quantize(null), "a QuantParam, got null");
        assertRefused(() -> Tensors.concat(Arrays.asList(x, null), 0), "a tensor, got null");
        assertTensor(x, shape(2), 1, 2);
    }
}
