package com.mindspore.internal;

import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.counting;
import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.MSTensor;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BridgeTest {
    @Test
    void plainValuesSurviveBothWays() {
        List<Object> values = Arrays.asList(null, true, Long.MIN_VALUE, -0.0, Double.NaN, "", "张量 🧮",
            List.of(1L, List.of("nested")), Map.of("key", 2.5));
        assertEquals(values, echo(values));
        assertEquals(List.of(3L, 1.5), echo(new Object[] {3, 1.5f}));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 3, 50_000})
    void arraysOfEveryKindSurviveBothWays(int length) {
        Random random = new Random(length);
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        short[] shorts = new short[length];
        boolean[] flags = new boolean[length];
        for (int i = 0; i < length; i++) {
            shorts[i] = (short) random.nextInt();
            flags[i] = random.nextBoolean();
        }
        Object[] arrays = {bytes, shorts, flags, random.ints(length).toArray(), random.longs(length).toArray(),
            counting(length), random.doubles(length).toArray()};
        assertArrayEquals(arrays, ((List<?>) echo(arrays)).toArray());
    }

    @Test
    void argumentsOfEveryMixArriveInOrderInShortAndLongMessages() {
        List<Object> values = Arrays.asList(null, null, true, false, -7L, 2.5, "text", List.of(1L));
        Random random = new Random(0);
        for (int round = 0; round < 200; round++) {
            Object[] arguments = random.ints(round % 18, 0, 1 + round % 8).mapToObj(values::get).toArray();
            assertEquals(Arrays.asList(arguments), Bridge.call("bridge_probes:arguments", arguments));
        }
    }

    @Test
    void messagesMayOutgrowTheMailbox() {
        List<String> words = Collections.nCopies(10_000, "word");
        assertEquals(words, echo(words));
        assertEquals("é".repeat(100_000), echo("é".repeat(100_000)));
    }

    @Test
    void pythonObjectsCanBeHeld() {
        Handle held = Bridge.call("bridge_probes:hold", Map.of());
        assertEquals("dict", Bridge.call("bridge_probes:type_name", held));
        held.release();
        assertRefused(() -> echo(held), "freed");
    }

    @Test
    void pythonErrorsArriveWithTheirTraceback() {
        assertRefused(() -> Bridge.call("operator:truediv", 1, 0), "ZeroDivisionError", "Traceback");
        assertRefused(() -> Bridge.call("sys:exit", 3), "SystemExit");
        assertRefused(() -> Bridge.call("tensor.missing"), "missing");
        assertRefused(() -> echo(new Object()), "java.lang.Object");
    }

    @Test
    void aResultThatCannotBeSentHoldsNothing() {
        MSTensor tensor = floats(1).neg();
        long before = Bridge.call("bridge_probes:holds");
        assertRefused(() -> Bridge.call("bridge_probes:unsendable_after", tensor), "object");
        assertTrue(Bridge.<Long>call("bridge_probes:holds") <= before);
        tensor.free();
    }

    @Test
    void callbacksMayUseTensorsAndCallAgain() {
        Callback joined = arguments -> List.of(((MSTensor) arguments.get(0)).reshape(1, 2), arguments.get(1));
        List<?> results = Bridge.call("operator:call", joined, floats(1, 2), counting(50_000));
        assertArrayEquals(new int[] {1, 2}, ((MSTensor) results.get(0)).getShape());
        assertArrayEquals(counting(50_000), (float[]) results.get(1));
    }

    @Test
    void aCallbacksExceptionComesOutUnchanged() {
        RuntimeException thrown = new IllegalStateException("mine");
        Callback failing = arguments -> {
            throw thrown;
        };
        assertSame(thrown, assertThrows(RuntimeException.class, () -> Bridge.call("operator:call", failing)));
        assertEquals("still working", echo("still working"));
    }

    @Test
    void aCallbackDoesNotOutliveItsCall() {
        Handle late = Bridge.call("bridge_probes:hold", (Callback) arguments -> 1);
        assertRefused(() -> Bridge.call("operator:call", late), "within its call");
    }

    private static Object echo(Object value) {
        return Bridge.call("bridge_probes:echo", new Object[] {value});
    }
}
