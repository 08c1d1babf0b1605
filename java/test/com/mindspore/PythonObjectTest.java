package com.mindspore;

import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.io.IOException;
import java.math.BigInteger;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.FloatBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@SuppressWarnings("try")
class PythonObjectTest extends OnDevice {
    private static <T> T invoke(String function, Object... arguments) {
        return PythonFunction.of(function).invoke(arguments);
    }

    @Test
    void plainValuesSurviveBothWays() {
        List<Object> values = Arrays.asList(null, true, Long.MIN_VALUE, BigInteger.TEN.pow(30).negate(), -0.0, "",
            "张量 🧮 \0 \ud800", List.of(1L, List.of("nested")), Map.of("key", List.of(2.5), List.of(1L), false));
        assertEquals(List.of(values, Map.of()), invoke("user_functions:echo", values.toArray()));
        assertEquals(List.of(List.of(3L, "c"), Map.of("any name", 1.5)),
            invoke("user_functions:echo", Keyword.of("any name", 1.5f), 3, 'c'));
        assertArrayEquals(new byte[] {-56, 0}, PythonObjectTest.<byte[]>invoke("base64:b64decode", "yAA="));
    }

    @Test
    void argumentsArriveAsPythonsOwnTypes() {
        Object arguments = List.of(new byte[] {-1}, new String[] {"a"}, Map.of(1, List.of()), new StringBuilder("b"));
        assertEquals("[b'\\xff', ['a'], {1: []}, 'b']", invoke("builtins:repr", arguments));
        assertEquals("None", invoke("builtins:repr", (Object[]) null));
        assertEquals(3.0, (double) invoke("numpy:sum", FloatBuffer.wrap(new float[] {1, 2})));
    }

    @Test
    void arraysComeBackAsTensorsAndTheRestAsObjects() {
        List<Object> values = invoke("user_functions:numpy_values");
        assertEquals(List.of(1.5, -3L, true, "s"), values.subList(0, 4));
        assertTensor((MSTensor) values.get(4), shape(3), 0, 1, 2);
        assertEquals(List.of("a"), ((PythonObject) values.get(5)).invoke("tolist"));
        assertEquals(1.0, (double) ((PythonObject) values.get(6)).get("imag"));
        MSTensor x = floats(1, 2);
        Map<String, MSTensor> same = invoke("builtins:dict", Keyword.of("x", x));
        same.get("x").free();
        assertTensor(x, shape(2), 1, 2);
    }

    @Test
    void anObjectHasMethodsAndAttributesAndCanBePassedBack() {
        PythonObject tally = invoke("user_functions:Tally", Keyword.of("start", 1));
        tally.invoke("add", List.of("a", "b"), Keyword.of("times", 2));
        assertEquals(Map.of("start", 1L, "a", 2L, "b", 2L), tally.get("counts"));
        assertEquals(2L, (long) tally.call("a"));
        assertEquals("5 words", tally.toString());
        assertEquals(List.of("z", "a"), invoke("builtins:sorted", List.of("a", "z"), Keyword.of("key", tally)));
        assertEquals(List.of("z", "aa"),
            invoke("builtins:sorted", List.of("aa", "z"), Keyword.of("key", PythonFunction.of("builtins:len"))));
        assertEquals(Math.PI, (double) PythonObject.of("math").get("pi"));
        assertNull(PythonObject.of("os:environ").invoke("get", "no such variable"));
    }

    @Test
    void anObjectFollowsItsScope() {
        PythonObject type = PythonObject.of("user_functions:Tally");
        long before = type.get("alive");
        PythonObject kept;
        PythonObject dropped;
        try (TensorScope scope = TensorScope.open()) {
            kept = scope.keep(type.<PythonObject>call());
            dropped = type.call();
            assertEquals(before + 2, (long) type.get("alive"));
        }
        assertEquals(before + 1, (long) type.get("alive"));
        assertRefused(() -> dropped.get("counts"), "closed");
        assertRefused(() -> invoke("builtins:id", List.of(dropped)), "closed");
        assertEquals("PythonObject(<closed>)", dropped.toString());
        kept.close();
        kept.close();
        assertEquals(before, (long) type.get("alive"));
    }

    @Test
    void textIsOnlyData() {
        assertEquals(5L, (long) invoke("builtins:len", "1 / 0"));
        assertRefused(() -> PythonObject.of("math:sqrt(4)"), "invalid format");
        assertRefused(() -> PythonObject.of("math").get("pi + 1"), "AttributeError");
    }

    @Test
    void refusals() {
        List<Object> endless = new ArrayList<>();
        endless.add(endless);
        assertRefused(() -> invoke("builtins:id", endless), "100 deep");
        assertRefused(() -> invoke("user_functions:endless"), "100 deep");
        assertRefused(() -> invoke("builtins:id", new Object()), "java.lang.Object");
        assertRefused(() -> invoke("builtins:dict", Keyword.of("a", 1), Keyword.of("a", 2)), "once", "a");
        assertRefused(() -> invoke("json:loads", "{"), "JSONDecodeError", "Traceback");
        assertRefused(() -> PythonObject.of("math").invoke("absent"), "absent");
        assertRefused(() -> PythonObject.of(null), "null");
    }

    @Test
    void modulesShipInAJarAndFollowARedeployment(@TempDir Path folder) throws IOException {
        for (String version : List.of("1", "2")) {
            Path jar = jar(folder.resolve("app " + version + ".jar"), Map.of(
                "acme/text/main.py", "from . import near\n\ndef run():\n    import acme_late, pkgutil\n"
                    + "    return near.WORD, acme_late.NUMBER, pkgutil.get_data(__name__, 'a.txt').decode()\n\n"
                    + "def fail():\n    return 1 / 0\n",
                "acme/text/near.py", "\ufeffWORD = 'é'\r\n",
                "acme/text/a.txt", "data",
                "acme_late/__init__.py", "NUMBER = " + version,
                "json.py", "raise ImportError('an installed module comes first')"));
            try (URLClassLoader loader = new URLClassLoader(new URL[] {jar.toUri().toURL()})) {
                PythonFunction run = within(loader, () -> PythonFunction.of("acme.text.main:run"));
                assertEquals(List.of("é", Long.valueOf(version), "data"), run.invoke());
                assertRefused(() -> invoke("acme.text.main:fail"), "acme/text/main.py", "return 1 / 0");
                assertEquals("1", within(loader, () -> invoke("json:dumps", 1)));
                assertRefused(() -> within(loader, () -> PythonObject.of("acme.absent")), "acme.absent");
            }
        }
    }

    private static <T> T within(ClassLoader loader, Supplier<T> action) {
        ClassLoader before = Thread.currentThread().getContextClassLoader();
        Thread.currentThread().setContextClassLoader(loader);
        try {
            return action.get();
        } finally {
            Thread.currentThread().setContextClassLoader(before);
        }
    }

    private static Path jar(Path path, Map<String, String> files) throws IOException {
        try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(path))) {
            for (Map.Entry<String, String> file : files.entrySet()) {
                out.putNextEntry(new JarEntry(file.getKey()));
                out.write(file.getValue().getBytes(StandardCharsets.UTF_8));
            }
        }
        return path;
    }
}
