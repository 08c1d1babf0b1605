package com.mindspore;

import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.floats;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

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
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@SuppressWarnings("try")
class PythonObjectTest extends OnDevice {
    private static <T> T invoke(String function, Object... arguments) {
        return PythonFunction.of(function).invoke(arguments);
    }

    private static PythonObject object(String function, Object... arguments) {
        return PythonFunction.of(function).invokeForObject(arguments);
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
        assertEquals(Path.of("a b").toAbsolutePath().toString(), invoke("builtins:str", Path.of("a b")));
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
    void aResultThatIsKeptGoesBackAsTheSameObject() {
        PythonObject tuple = object("builtins:tuple", List.of(1, 2));
        PythonObject pixels = object("numpy:zeros", 4, "uint8").invokeForObject("reshape", 2, 2);
        PythonObject dict = object("builtins:dict");
        for (PythonObject each : List.of(tuple, pixels, dict, object("builtins:list"), object("mstensor:ones", 1),
            object("user_functions:nothing"), PythonObject.of("sys:modules"))) {
            assertTrue(PythonObjectTest.<Boolean>invoke("operator:is_", each, each));
        }
        assertEquals(List.of(2L, 2L), invoke("numpy:shape", pixels));
        invoke("operator:setitem", dict, tuple, 3);
        assertEquals(3L, (long) dict.invoke("get", tuple));
        assertEquals("{'a': [(1, 2)], 'b': {((1, 2),): (1, 2)}}", object("builtins:dict",
            Keyword.of("a", List.of(tuple)), Keyword.of("b", Map.of(List.of(tuple), tuple))).toString());
    }

    @Test
    void aKeyWithNoJavaFormStaysAnObject() {
        Map<PythonObject, Object> keyed = invoke("builtins:dict", List.of(List.of(new byte[] {97}, 1)));
        assertEquals("{b'a': 1}", invoke("builtins:repr", keyed));
    }

    @Test
    void keysThatPythonCannotUseAreRefused() {
        assertRefused(() -> invoke("builtins:id", Map.of(1, "a", 1.0, "b")), "2 keys", "only 1");
        assertRefused(() -> invoke("builtins:id", Map.of(1, "a", object("builtins:int", 1), "b")), "2 keys");
        assertRefused(() -> invoke("builtins:id", Map.of('a', 1, "a", 2)), "keys that differ", "a again");
        assertRefused(() -> invoke("builtins:id", Map.of(Map.of(), 1)), "hash", "dict");
        assertRefused(() -> invoke("builtins:id", Map.of(object("builtins:list"), 1)), "hash", "list");
    }

    @Test
    void aResultTooLargeToCopyCanStillBeKept() {
        assertRefused(() -> invoke("user_functions:shared_lists"), "30000000 values", "invokeForObject");
        assertEquals(2L, (long) invoke("builtins:len", object("user_functions:shared_lists")));
    }

    @ParameterizedTest
    @ValueSource(strings = {"builtins:SystemExit", "builtins:KeyboardInterrupt", "asyncio:CancelledError"})
    void anyExceptionArrivesWithTheUsersFramesAlone(String type) {
        String message = assertThrows(MSTensorException.class,
            () -> invoke("user_functions:fail", object(type, "why"))).getMessage();
        assertTrue(message.lines().findFirst().orElseThrow().endsWith(type.split(":")[1] + ": why"), message);
        assertEquals(1, message.lines().filter(line -> line.startsWith("  File")).count(), message);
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

    @Test
    void applicationsThatRunAtOnceKeepTheirOwnModules(@TempDir Path folder) throws IOException {
        List<URLClassLoader> loaders = new ArrayList<>();
        List<PythonFunction> functions = new ArrayList<>();
        for (String name : List.of("a", "b", "c")) {
            Path jar = jar(folder.resolve(name + ".jar"), Map.of(
                "shop/__init__.py", "",
                "shop/main.py", "import importlib, pickle, pkgutil\n\ndef run():\n"
                    + "    import settings, shop.items\n    from . import items\n    from shop.items import Item\n"
                    + "    try:\n        import broken\n    except ZeroDivisionError:\n"
                    + "        return [settings.NAME, shop.items.Item().name, items.Item().name,\n"
                    + "            pickle.loads(pickle.dumps(Item())).name,\n"
                    + "            importlib.import_module('shop.plugin').NAME,\n"
                    + "            pkgutil.get_data('shop', 'name.txt').decode()]\n",
                "shop/items.py", "import dataclasses, settings\n\n@dataclasses.dataclass\nclass Item:\n"
                    + "    name: 'str' = settings.NAME\n",
                "shop/plugin.py", "from settings import *",
                "shop/name.txt", name,
                "broken.py", "1 / 0",
                "late.py", "NAME = '" + name + "'",
                "finder.py", "import sys\n\ndef late():\n    return sys.modules['late'].NAME\n",
                "only_" + name + ".py", "import inspect\n\ndef has_a():\n    try:\n        import only_a\n"
                    + "    except ImportError:\n        return False\n    return True\n\n"
                    + "def source():\n    import settings\n    return inspect.getsource(settings).strip()\n",
                "settings.py", "NAME = '" + name + "'"));
            loaders.add(new URLClassLoader(new URL[] {jar.toUri().toURL()}));
            functions.add(within(loaders.get(loaders.size() - 1), () -> PythonFunction.of("shop.main:run")));
        }
        IntStream.range(0, 30).parallel().forEach(at ->
            assertEquals(Collections.nCopies(6, "abc".substring(at % 3, at % 3 + 1)), functions.get(at % 3).invoke()));
        assertEquals("a", within(loaders.get(0), () -> PythonObject.of("settings")).get("NAME"));
        assertEquals("b", within(loaders.get(1), () -> invoke("pkgutil:resolve_name", "settings:NAME")));
        assertNull(within(loaders.get(2), () -> invoke("inspect:getmodule", List.of(), "absent.py")));
        assertEquals("a", within(loaders.get(0), () -> PythonObject.of("late")).get("NAME"));
        assertEquals("b", within(loaders.get(1), () -> invoke("finder:late")));
        assertRefused(() -> within(loaders.get(1), () -> PythonObject.of("only_a")), "only_a");
        assertEquals(true, within(loaders.get(0), () -> invoke("only_a:has_a")));
        assertEquals(false, within(loaders.get(1), () -> invoke("only_b:has_a")));
        assertEquals("NAME = 'a'", within(loaders.get(0), () -> invoke("only_a:source")));
        assertEquals("NAME = 'b'", within(loaders.get(1), () -> invoke("only_b:source")));
        for (URLClassLoader each : loaders) {
            each.close();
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
