package com.mindspore;

import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.counting;
import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.config.DataType;
import com.mindspore.internal.Bridge;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InvalidObjectException;
import java.io.NotSerializableException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@SuppressWarnings("try")
class SerialisationTest extends OnDevice {
    @ParameterizedTest
    @CsvSource({"30, 1", "31, 4", "32, 1", "33, 2", "35, 8", "37, 1", "40, 8", "41, 4", "42, 2", "43, 4", "44, 8"})
    void everyTypeSurvives(int dataType, int width) throws Exception {
        byte[] bytes = new byte[6 * width];
        new Random(dataType).nextBytes(bytes);
        MSTensor tensor = MSTensor.createTensor("张量 \"🧮\"", dataType, shape(2, 3), ByteBuffer.wrap(bytes));
        MSTensor copy = read(written(tensor));
        assertArrayEquals(bytes, copy.getByteData());
        assertArrayEquals(shape(2, 3), copy.getShape());
        assertEquals(dataType, copy.getDataType());
        assertEquals(tensor.tensorName(), copy.tensorName());
        assertEquals(tensor.device(), copy.device());
        assertNotEquals(tensor.getMSTensorPtr(), copy.getMSTensorPtr());
    }

    @Test
    void viewsScalarsAndEmptyTensorsSurvive() throws Exception {
        MSTensor view = floats(counting(100_000)).reshape(2, -1);
        List<MSTensor> copies = read(written(List.of(view, Tensors.of(2.5), Tensors.zeros(0, 3), Tensors.none())));
        view.setData(new float[100_000]);
        assertArrayEquals(counting(100_000), copies.get(0).getFloatData());
        assertTensor(copies.get(1), shape(), 2.5);
        assertTensor(copies.get(2), shape(0, 3));
        assertTrue(copies.get(3).isNone());
    }

    @Test
    void theStoredSampleOpens() throws Exception {
        List<MSTensor> stored = read(Files.readAllBytes(Path.of("java/test/format_1.ser")));
        MSTensor weight = stored.get(0);
        assertEquals("weight", weight.tensorName());
        assertArrayEquals(new float[] {1.5f, -2}, weight.getFloatData());
        assertTrue(weight.isParameter());
        assertFalse(weight.requiresGrad());
        MSTensor image = stored.get(1);
        assertEquals(Format.NHWC, image.getFormat());
        assertArrayEquals(shape(1, 1, 1, 2), image.getShape());
        assertEquals(DataType.kNumberTypeInt8, image.getDataType());
        assertEquals(List.of(new QuantParam(8, 0, 0.5), new QuantParam(8, 1, 0.25)), image.getQuantParams());
        assertEquals(3, image.getQuantAxis().getAsInt());
        assertArrayEquals(new byte[] {3, -7}, image.getByteData());
    }

    @Test
    void aDamagedStreamNeverGivesAWrongTensor() throws Exception {
        byte[] whole = written(floats(1, 2));
        int header = new String(whole, StandardCharsets.ISO_8859_1).indexOf("{\"type");
        for (int at : new int[] {header + 3, header + 30, whole.length - header / 2}) {
            byte[] damaged = whole.clone();
            damaged[at] ^= 1;
            assertThrows(IOException.class, () -> read(damaged));
        }
        assertThrows(IOException.class, () -> read(Arrays.copyOf(whole, whole.length - 1)));
        assertTrue(refusalWith("data", new byte[8]).contains("checksum"));
        assertTrue(refusalWith("format", 2).contains("upgrade"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', value = {"[2] | [3] | 12 bytes", "[2] | [-2] | -2", "\"x\" | 7 | name",
        "\"type\": 43 | \"type\": 99 | 99", "\"generic_code\": null | \"generic_code\": 35 | 35", "{ | [ | damaged",
        "\"quant_params\": [] | \"quant_params\": [[8, 0, 1], [8, 0, 1]] | axis"})
    void aHeaderThatCannotBeTrueIsRefused(String part, String replacement, String cause) {
        List<Object> parts = Bridge.call("serial.take_apart", Tensors.parameter(Tensors.ones(2), "x"));
        String header = ((String) parts.get(0)).replace(part, replacement);
        assertRefused(() -> Bridge.call("serial.put_together", header, parts.get(1)), cause);
    }

    @Test
    void whatHasNoValueIsRefused() {
        assertThrows(NotSerializableException.class, () -> written(new MSTensor()));
        try (GraphMode graph = Tensors.graphMode()) {
            assertThrows(NotSerializableException.class, () -> written(floats(1).add(1)));
        }
    }

    private static String refusalWith(String name, Object value) throws Exception {
        SerialTensor form = new SerialTensor(Bridge.call("bridge_probes:hold", floats(1, 2)));
        Field field = SerialTensor.class.getDeclaredField(name);
        field.setAccessible(true);
        field.set(form, value);
        return assertThrows(InvalidObjectException.class, () -> read(written(form))).getMessage();
    }

    private static byte[] written(Object value) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(value);
        }
        return bytes.toByteArray();
    }

    @SuppressWarnings("unchecked")
    private static <T> T read(byte[] bytes) throws IOException, ClassNotFoundException {
        return (T) new ObjectInputStream(new ByteArrayInputStream(bytes)).readObject();
    }
}
