package com.mindspore.internal.capture;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.mindspore.CompiledFunction;
import java.awt.Point;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.Proxy;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.AbstractMap;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Scanner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.function.IntPredicate;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A table of first results stands for the traces, and the plain function says what is right. */
class WatcherTest {
    private static int first;
    private static int second;

    private static final class Replayed {
        private final Supplier<Object> function;
        private final Watcher watcher;
        private final Map<Long, Object> traces = new HashMap<>();
        private int plainRuns;

        Replayed(Supplier<Object> function) {
            this.function = function;
            watcher = new Watcher(function, StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE)
                .walk(frames -> frames.skip(1).findFirst()).get(), CompiledFunction.class);
        }

        Object call() {
            return watcher.call(List.of(), each -> 0, () -> {
                plainRuns++;
                return function.get();
            }, each -> { }, state -> traces.computeIfAbsent(state, key -> function.get()));
        }

        /** Returns whether the last call was a replay. */
        boolean follows(Runnable change) {
            call();
            call();
            Object before = call();
            change.run();
            assertNotEquals(before, function.get());
            assertEquals(function.get(), call());
            call();
            int runs = plainRuns + traces.size();
            assertEquals(function.get(), call());
            return runs == plainRuns + traces.size();
        }

        void isReplayed(Runnable change) {
            assertTrue(follows(change));
        }

        void runsPlain(Runnable change) {
            assertFalse(follows(change));
        }
    }

    private static class Box implements Comparable<Box>, IntPredicate {
        int value;
        int rank;
        String label = "a";
        int least;
        Box next;

        @Override
        public int compareTo(Box other) {
            return rank - other.rank;
        }

        @Override
        public boolean test(int each) {
            return each >= least;
        }

        @Override
        public String toString() {
            return label;
        }
    }

    private static final class Lottery extends Box {
        final Random random = new Random();

        int size() {
            return random.nextInt();
        }
    }

    private enum Mode {
        FAST;

        int level;
    }

    private interface Shifted extends Supplier<Object> {
        int base();

        @Override
        default Object get() {
            return base() + first;
        }
    }

    private static final class Layers extends ArrayList<Integer> {
        private static final long serialVersionUID = 1;
        int scale;
    }

    private static final class Corner extends Point {
        private static final long serialVersionUID = 1;
    }

    public static final class Generated implements Supplier<Object> {
        public static int setting;

        @Override
        public Object get() {
            return setting;
        }
    }

    @Test
    void inheritedFieldsAndEnumsAreWatched() {
        Box box = new Box() { };
        new Replayed(() -> box.value + Mode.values()[0].level).isReplayed(() -> box.value++);
        new Replayed(() -> box.value + Mode.values()[0].level).isReplayed(() -> Mode.FAST.level++);
        Corner corner = new Corner();
        new Replayed(() -> corner.x).isReplayed(() -> corner.x++);
    }

    @Test
    void anInheritedMethodOfTheJdkMayReadAnything() {
        Corner corner = new Corner();
        new Replayed(() -> corner.getY()).runsPlain(() -> corner.y++);
    }

    @Test
    void aLambdasDefaultMethodsAreFollowed() {
        new Replayed((Shifted) () -> 1).isReplayed(() -> first++);
    }

    @Test
    void eitherOfTwoLambdasMayBeTheArgument() {
        Box box = new Box();
        new Replayed(second >= 0 ? () -> box.value : () -> box.rank).follows(() -> box.value++);
    }

    @Test
    void whatTheJdkCallsBackIsFollowed() {
        List<Box> boxes = List.of(new Box(), new Box());
        boxes.get(1).value = 7;
        new Replayed(() -> Collections.max(boxes).value).isReplayed(() -> boxes.get(1).rank++);
        Box box = new Box();
        new Replayed(() -> ("" + box).length()).isReplayed(() -> box.label = "abc");
        IntPredicate test = box;
        new Replayed(() -> IntStream.range(0, 9).filter(test).sum()).isReplayed(() -> box.least = 5);
    }

    @Test
    void aCollectionsOwnFieldsAreWatched() {
        Layers layers = new Layers();
        new Replayed(() -> layers.scale + layers.size()).isReplayed(() -> layers.scale++);
    }

    @Test
    void aCollectionsClassIsWatched() {
        Object[] held = {List.of()};
        new Replayed(() -> held[0] instanceof List).isReplayed(() -> held[0] = Collections.emptySet());
    }

    @Test
    void anAtomicNumberMayBeReadInAnyWay() {
        AtomicInteger atomic = new AtomicInteger();
        Number number = atomic;
        new Replayed(() -> number.intValue()).isReplayed(atomic::incrementAndGet);
        IntSupplier reader = atomic::get;
        new Replayed(() -> reader.getAsInt()).isReplayed(atomic::incrementAndGet);
    }

    @Test
    void anArrayThatIsPassedOnIsNoCountOfTraces() {
        int[] runs = {0};
        int[] axes = {0};
        Replayed replayed = new Replayed(() -> {
            runs[0]++;
            return Arrays.toString(axes);
        });
        replayed.follows(() -> axes[0] = 1);
    }

    @Test
    void aBufferIsWatchedOutsideItsRemainder() {
        FloatBuffer buffer = FloatBuffer.allocate(2).put(1).put(2);
        new Replayed(() -> buffer.get(0)).isReplayed(() -> buffer.put(0, 5));
    }

    @Test
    void anEntrysValueIsWatched() {
        Map.Entry<String, Box> entry = new AbstractMap.SimpleEntry<>("a", new Box());
        Box box = entry.getValue();
        new Replayed(() -> entry.getValue().value).isReplayed(() -> box.value++);
    }

    @Test
    void anObjectThatCannotBeLookedIntoIsNotReplayed() {
        AtomicIntegerArray atomics = new AtomicIntegerArray(1);
        new Replayed(() -> atomics.get(0)).runsPlain(() -> atomics.set(0, 3));
        CompletableFuture<Box> future = CompletableFuture.completedFuture(new Box());
        new Replayed(() -> future.join().value).runsPlain(() -> future.join().value++);
        IntSupplier proxy = (IntSupplier) Proxy.newProxyInstance(getClass().getClassLoader(),
            new Class<?>[] {IntSupplier.class}, (self, method, arguments) -> second);
        new Replayed(() -> proxy.getAsInt()).runsPlain(() -> second++);
    }

    @Test
    void aCallThatReadsTheWorldIsNotReplayed() {
        String name = "mstensor.test.watched";
        Replayed property = new Replayed(() -> Integer.getInteger(name, 0));
        try {
            property.runsPlain(() -> System.setProperty(name, "1"));
        } finally {
            System.clearProperty(name);
        }
        Replayed random = new Replayed(() -> new Random().nextLong());
        assertNotEquals(random.call(), random.call());
    }

    @Test
    void aClassWithoutAFileIsNotReplayed() throws IOException, ReflectiveOperationException {
        byte[] bytes;
        try (InputStream file = Generated.class.getResourceAsStream("WatcherTest$Generated.class")) {
            bytes = file.readAllBytes();
        }
        Class<?> type = new ClassLoader(null) {
            Class<?> define() {
                return defineClass(null, bytes, 0, bytes.length);
            }
        }.define();
        @SuppressWarnings("unchecked")
        Replayed replayed = new Replayed((Supplier<Object>) type.getConstructor().newInstance());
        replayed.call();
        type.getField("setting").set(null, 3);
        assertEquals(3, replayed.call());
    }

    @Test
    void anExceptionsMessageMayReadAnything() {
        Box box = new Box();
        new Replayed(() -> {
            if (box.value < 0) {
                throw new IllegalStateException(new Random().nextInt() + System.getProperty(first > 0 ? "a" : "b"));
            }
            return box.value;
        }).isReplayed(() -> box.value++);
    }

    @Test
    void whatIsReadFromACaughtExceptionIsWatched() {
        Box box = new Box();
        new Replayed(() -> {
            try {
                throw new IllegalStateException(box.label);
            } catch (IllegalStateException e) {
                return e.getMessage();
            }
        }).isReplayed(() -> box.label = "b");
    }

    @Test
    void aNamesakeInAnUnrelatedClassIsNotFollowed() {
        Lottery lottery = new Lottery();
        List<Integer> items = new ArrayList<>();
        new Replayed(() -> lottery.value + items.size()).isReplayed(() -> items.add(1));
    }

    @Test
    void aLoggersLevelIsWatched() {
        Logger parent = Logger.getLogger("watched");
        Logger logger = Logger.getLogger("watched.child");
        System.Logger facade = System.getLogger("watched.child");
        parent.setLevel(Level.INFO);
        new Replayed(() -> logger.isLoggable(Level.FINE)).isReplayed(() -> parent.setLevel(Level.FINE));
        new Replayed(() -> facade.isLoggable(System.Logger.Level.DEBUG)).isReplayed(() -> parent.setLevel(Level.INFO));
        new Replayed(() -> Logger.getLogger("watched").isLoggable(Level.FINE))
            .runsPlain(() -> parent.setLevel(Level.FINE));
    }

    @Test
    void aPathIsAValueButItsFileIsNot(@TempDir Path folder) throws IOException {
        Path[] paths = {folder.resolve("a")};
        new Replayed(() -> paths[0] + " " + paths[0].getFileName()).isReplayed(() -> paths[0] = folder.resolve("b"));
        Replayed reader = new Replayed(() -> {
            try {
                Scanner scanner = new Scanner(paths[0]);
                String word = scanner.next();
                scanner.close();
                return word;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
        for (String word : List.of("old", "new")) {
            Files.writeString(paths[0], word);
            assertEquals(word, reader.call());
        }
    }

    @Test
    void aStoreBesideANewArrayIsNotTraced() {
        Object[] kept = {null};
        Replayed replayed = new Replayed(() -> kept[0] = new int[] {1, 2});
        replayed.call();
        assertEquals(Map.of(), replayed.traces);
    }

    @Test
    void aLongChainOfObjectsIsWatched() {
        Box head = new Box();
        for (int count = 0; count < 20_000; count++) {
            Box link = new Box();
            link.next = head.next;
            head.next = link;
        }
        new Replayed(() -> head.next.value).isReplayed(() -> head.next.value++);
    }
}
