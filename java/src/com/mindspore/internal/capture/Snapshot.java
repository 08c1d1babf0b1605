package com.mindspore.internal.capture;

import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;

/** The values that can be reached from a function, in a fixed order. */
final class Snapshot {
    private static final int MOST_VALUES = 1 << 18;

    final List<Object> values;
    final Set<Object> seen;
    /** Why these values may not be all that the function reads. */
    String unwatchable;

    private final Reads reads;
    /** A queue, since a chain of objects may be longer than the stack is deep. */
    final List<Object> found;

    /** {@code expected} is about how many values there are, as growing the tables costs more than filling them. */
    Snapshot(Object function, Reads reads, int expected) {
        this.reads = reads;
        values = new ArrayList<>(expected);
        seen = Collections.newSetFromMap(new IdentityHashMap<>(expected));
        found = new ArrayList<>(expected);
        found.add(function);
        for (Field each : reads.statics) {
            read(each, null);
        }
        for (int at = 0; at < found.size() && at < MOST_VALUES; at++) {
            add(found.get(at));
        }
        if (found.size() > MOST_VALUES) {
            unwatchable = "it reaches more than " + MOST_VALUES + " values";
        }
    }

    private void read(Field field, Object holder) {
        if (!field.trySetAccessible()) {
            if (!Modifier.isFinal(field.getModifiers()) || !isUnchanging(field.getType())) {
                unwatchable = field + " is not opened to com.mindspore";
            }
            return;
        }
        try {
            found.add(field.get(holder));
        } catch (IllegalAccessException | LinkageError e) { // A class that fails to start may never be needed.
            unwatchable = field + " cannot be read: " + e;
        }
    }

    private void add(Object value) {
        if (value == null || isPlain(value.getClass())) {
            values.add(value);
            return;
        }
        if (!seen.add(value)) {
            values.add(new Identity(value));
            return;
        }
        Layout layout = reads.layoutOf(value.getClass());
        if (layout.isHolder) {
            values.add(value.getClass());
            addContent(value);
        }
        if (!layout.isHolder || layout.isApplications) {
            values.add(new Identity(value));
        }
        for (Field each : layout.wholeFields) {
            read(each, value);
        }
        for (Field each : layout.namedFields) {
            if (reads.fields.contains(each.getName())) {
                read(each, value);
            }
        }
        if (!reads.levels.addTo(values, value)) {
            unwatchable = "the level of a " + value.getClass().getName() + " cannot be read";
        }
        if (layout.isOpaque) {
            unwatchable = "it reaches a " + value.getClass().getName() + ", whose state cannot be seen";
        }
    }

    /** The fields of the JDK's holders are closed to us. */
    private void addContent(Object value) {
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
        } else if (value instanceof Map.Entry<?, ?>) {
            Collections.addAll(found, ((Map.Entry<?, ?>) value).getKey(), ((Map.Entry<?, ?>) value).getValue());
        } else if (value.getClass().isArray()) {
            values.add(isCounter(value) ? null : new Elements(value));
        } else if (value instanceof Buffer) {
            Buffer buffer = (Buffer) value;
            Object order = buffer instanceof ByteBuffer ? ((ByteBuffer) buffer).order() : null;
            Collections.addAll(values, buffer.position(), buffer.limit(), order);
            values.add(new Elements(buffer.duplicate().clear()));
        } else if (value instanceof AtomicReference<?>) {
            found.add(((AtomicReference<?>) value).get());
        } else if (value instanceof Optional<?>) {
            found.add(((Optional<?>) value).orElse(null));
        } else if (value instanceof ThreadLocal<?>) {
            found.add(((ThreadLocal<?>) value).get());
        } else if (value instanceof Reference<?>) {
            found.add(((Reference<?>) value).get());
        } else {
            boolean isAtomic = value.getClass().getPackageName().equals("java.util.concurrent.atomic");
            values.add(isAtomic && reads.countsInAtomics && !reads.usesAtomics ? null : value.toString());
        }
    }

    private void addAll(Object[] items) {
        values.add(items.length);
        Collections.addAll(found, items);
    }

    private boolean isCounter(Object array) {
        return (array instanceof int[] || array instanceof long[]) && Array.getLength(array) == 1
            && reads.countsInElements && !reads.usesElements;
    }

    private static boolean isPlain(Class<?> type) {
        return type == String.class || type == Integer.class || type == Float.class || type == Double.class
            || type == Long.class || type == Boolean.class || type == Short.class || type == Byte.class
            || type == Character.class;
    }

    private static boolean isUnchanging(Class<?> type) {
        return type.isPrimitive() || isPlain(type) || !type.isArray() && Library.isOurs(type);
    }
}
