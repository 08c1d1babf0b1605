package com.mindspore.internal.capture;

import com.mindspore.TensorArgumentException;
import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.nio.Buffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Random;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.LongFunction;
import java.util.function.Supplier;

/** Numbers the states of all that a function reaches besides its arguments. Equal states get the same number. */
public final class Watcher {
    private static final System.Logger LOG = System.getLogger("com.mindspore");
    private static final int MOST_STATES = 64;
    private static final int MOST_TRACES_IN_A_ROW = 3;
    private static final int MOST_VALUES = 1 << 18;

    private final Object function;
    private final Class<?> wrapper;
    private final Reads reads = new Reads();
    private final Map<Class<?>, List<Field>> fields = new HashMap<>();
    private final Map<List<Object>, Long> numbers = new LinkedHashMap<>(MOST_STATES, 0.75f, true);
    private final AtomicLong states = new AtomicLong();
    private final AtomicLong newStatesInARow = new AtomicLong();
    private final AtomicLong plainRuns = new AtomicLong();

    /**
     * Reads a function's code.
     *
     * @param function a lambda, or an object with an {@code apply} method
     * @param caller the call that it was passed to, which tells a lambda from others of its class
     * @param wrapper the class of compiled functions, which may call one another
     */
    public Watcher(Object function, StackWalker.StackFrame caller, Class<?> wrapper) {
        this.wrapper = wrapper;
        this.function = function;
        reads.meet(function.getClass(), caller);
    }

    /**
     * Makes one call. A replay stores nothing in Java, so it serves only a state that the function leaves as it is.
     *
     * @param <T> the type of the result
     * @param arguments the call's arguments
     * @param plain runs the function itself
     * @param meet gets each object that the function reaches, before it is traced for a new state
     * @param compiled runs the plans of the state with that number
     * @return the result of either
     * @throws TensorArgumentException if the function reads the clock or a random source
     */
    public <T> T call(List<?> arguments, Supplier<T> plain, Consumer<Object> meet, LongFunction<T> compiled) {
        Snapshot before = snapshot();
        if (before.unwatchable != null) {
            notePlainRun(before.unwatchable, 1);
            return plain.get();
        }
        Long known = numberOf(before);
        if (known != null) {
            newStatesInARow.lazySet(0);
            return compiled.apply(known);
        }
        before.values.replaceAll(each -> each instanceof Elements ? ((Elements) each).copy() : each);
        before.seen.forEach(meet);
        long number = states.getAndIncrement();
        // A trace costs more than a plain run, and one of a learning rate or a step count would never be replayed.
        boolean keepsChanging = newStatesInARow.incrementAndGet() > MOST_TRACES_IN_A_ROW;
        T result = reads.mayStore || keepsChanging ? plain.get() : compiled.apply(number);
        // Assigning an argument to a field that already holds it would look like no change.
        if (before.values.equals(snapshot().values) && !(reads.mayStore && before.hasAny(arguments))) {
            remember(before, number);
            if (keepsChanging) {
                notePlainRun("a value that it reads changes at every call: keep that value in a tensor", MOST_STATES);
            }
        } else {
            notePlainRun("it changes the fields that it reaches: keep its state in tensors, and write to those",
                MOST_STATES);
        }
        return result;
    }

    private synchronized Snapshot snapshot() {
        Snapshot snapshot;
        int known;
        do {
            known = reads.size();
            snapshot = new Snapshot();
            snapshot.add(function);
            for (Field each : List.copyOf(reads.statics)) {
                snapshot.add(each, null);
            }
        } while (known != reads.size());
        if (reads.unseen != null) {
            throw new TensorArgumentException("compile expected work that it can replay, got a function that calls "
                + reads.unseen + ": get the value outside and pass it as a tensor, or use TensorRandom");
        }
        if (reads.readsNames) {
            snapshot.unwatchable = "it reads a tensor's name, which a trace does not follow";
        }
        if (reads.readsLevels) {
            snapshot.unwatchable = "it asks for a logger's level, which a trace does not follow";
        }
        if (reads.maybeUnseen != null) {
            snapshot.unwatchable = "it cannot be told from another lambda of its class, which calls "
                + reads.maybeUnseen + ": write it as the very argument of compile";
        }
        return snapshot;
    }

    private synchronized Long numberOf(Snapshot snapshot) {
        return numbers.get(snapshot.values);
    }

    private synchronized void remember(Snapshot snapshot, long number) {
        numbers.putIfAbsent(snapshot.values, number);
        if (numbers.size() > MOST_STATES) {
            numbers.remove(numbers.keySet().iterator().next());
        }
    }

    private void notePlainRun(String cause, int warnAt) {
        if (plainRuns.incrementAndGet() == warnAt) {
            LOG.log(System.Logger.Level.WARNING, "a compiled function is not replayed, because " + cause);
        }
    }

    private List<Field> fieldsOf(Class<?> type) {
        List<Field> found = fields.get(type);
        if (found == null) {
            found = new ArrayList<>();
            for (Class<?> each = type; each != null && (holdsFunctions(each) || Reads.isApplications(each));
                each = each.getSuperclass()) {
                found.addAll(List.of(each.getDeclaredFields()));
            }
            found.removeIf(each -> Modifier.isStatic(each.getModifiers()));
            fields.put(type, found);
            reads.meet(type, null);
        }
        return found;
    }

    /** The values that can be reached from the function, in a fixed order. */
    private final class Snapshot {
        private final List<Object> values = new ArrayList<>();
        private final Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<>(8));
        /** Why these values may not be all that the function reads. */
        private String unwatchable;

        boolean hasAny(List<?> objects) {
            return objects.stream().anyMatch(seen::contains);
        }

        void add(Field field, Object holder) {
            if (!field.trySetAccessible()) {
                if (!Modifier.isFinal(field.getModifiers()) || !isUnchanging(field.getType())) {
                    unwatchable = field + " is not opened to com.mindspore";
                }
                return;
            }
            try {
                add(field.get(holder));
            } catch (IllegalAccessException e) {
                unwatchable = e.getMessage();
            }
        }

        void add(Object value) {
            if (values.size() > MOST_VALUES) {
                unwatchable = "it reaches more than " + MOST_VALUES + " values";
            } else if (value == null || isPlain(value.getClass())) {
                values.add(value);
            } else if (!seen.add(value)) {
                values.add(new Identity(value));
            } else if (!addContent(value)) {
                values.add(new Identity(value));
                boolean isLambda = holdsFunctions(value.getClass());
                for (Field each : fieldsOf(value.getClass())) {
                    if (isLambda || reads.isUnknown || reads.fields.contains(each.getName())) {
                        add(each, value);
                    }
                }
            }
        }

        /** Returns whether the value is one of the JDK's holders, whose fields are closed to us. */
        private boolean addContent(Object value) {
            if (value instanceof Object[]) {
                addAll((Object[]) value);
            } else if (value instanceof Collection<?>) {
                addAll(((Collection<?>) value).toArray());
            } else if (value instanceof Properties) {
                Properties properties = (Properties) value;
                properties.stringPropertyNames().forEach(name -> values.add(name + "=" + properties.getProperty(name)));
                addAll(properties.values().toArray());
            } else if (value instanceof Map<?, ?>) {
                addAll(((Map<?, ?>) value).keySet().toArray());
                addAll(((Map<?, ?>) value).values().toArray());
            } else if (value.getClass().isArray() || value instanceof Buffer) {
                values.add(isCounter(value) ? null : new Elements(value));
            } else if (value instanceof AtomicReference<?>) {
                add(((AtomicReference<?>) value).get());
            } else if (value instanceof Optional<?>) {
                add(((Optional<?>) value).orElse(null));
            } else if (value instanceof ThreadLocal<?>) {
                add(((ThreadLocal<?>) value).get());
            } else if (value instanceof AtomicBoolean || value instanceof Number || value instanceof CharSequence) {
                boolean isAtomic = value.getClass().getPackageName().equals("java.util.concurrent.atomic");
                values.add(isAtomic && !reads.usesAtomics && !reads.isUnknown ? null : value.toString());
            } else if (value instanceof Reference<?>) {
                add(((Reference<?>) value).get());
            } else {
                if (value instanceof Random || value instanceof SplittableRandom || value instanceof Iterator) {
                    unwatchable = "it reaches a " + value.getClass().getName() + ", whose state cannot be seen";
                }
                // The hash of a BitSet or a Date changes with its content.
                values.add(value.getClass().getName().startsWith("java.") ? value.hashCode() : 0);
                return false;
            }
            return true;
        }

        private void addAll(Object[] items) {
            values.add(items.length);
            for (Object each : items) {
                add(each);
            }
        }

        private boolean isCounter(Object array) {
            return (array instanceof int[] || array instanceof long[]) && Array.getLength(array) == 1
                && reads.countsInElements && !reads.usesElements;
        }
    }

    private boolean holdsFunctions(Class<?> type) {
        return Reads.isLambda(type) || wrapper.isAssignableFrom(type);
    }

    private static boolean isPlain(Class<?> type) {
        return type == String.class || type == Integer.class || type == Float.class || type == Double.class
            || type == Long.class || type == Boolean.class || type == Short.class || type == Byte.class
            || type == Character.class;
    }

    private static boolean isUnchanging(Class<?> type) {
        return type.isPrimitive() || isPlain(type)
            || type.getPackageName().startsWith("com.mindspore") && !type.isArray() && !Reads.isApplications(type);
    }
}
