package com.mindspore.internal;

import com.mindspore.MSTensorException;
import com.mindspore.TensorArgumentException;
import java.lang.reflect.Array;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * A Java scalar, a rectangular array of any depth, boxed or not, or what remains of a typed buffer. It reaches Python
 * as one flat array.
 */
public final class NestedArray {
    private static final Map<Class<?>, Kind> BOXED = Map.of(Byte.class, Kind.BYTE, Short.class, Kind.SHORT,
        Integer.class, Kind.INT, Long.class, Kind.LONG, Float.class, Kind.FLOAT, Double.class, Kind.DOUBLE,
        Boolean.class, Kind.BOOLEAN);

    public final Kind kind;
    final List<Object> rows = new ArrayList<>();
    final int rowLength;
    private final int[] shape;

    /**
     * Measures a value; primitive rows are not copied.
     *
     * @throws MSTensorException if it is of another type, is ragged or holds a null
     */
    public NestedArray(Object value) {
        if (!accepts(value)) {
            throw new TensorArgumentException("expected a number, a boolean or an array of them, got "
                + (value == null ? null : value.getClass().getTypeName()));
        }
        if (value instanceof Buffer) {
            kind = Kind.of(value);
            rows.add(((Buffer) value).duplicate());
            rowLength = Copies.count(rows.get(0));
            shape = new int[] {rowLength};
            return;
        }
        kind = kindOf(value.getClass());
        shape = shapeOf(value);
        rowLength = shape.length == 0 ? 1 : shape[shape.length - 1];
        if (shape.length == 0) {
            rows.add(unboxed(new Object[] {value}));
        } else {
            collect(value, 0);
        }
    }

    /** Returns whether the value's type is one that a tensor can be made from. */
    public static boolean accepts(Object value) {
        if (value instanceof Buffer) {
            return Kind.of(value) != null && !(value instanceof ByteBuffer); // Raw bytes say nothing of their type.
        }
        return value != null && kindOf(value.getClass()) != null;
    }

    public int[] shape() {
        return shape.clone();
    }

    public boolean isEmpty() {
        return rows.isEmpty() || rowLength == 0;
    }

    private static Kind kindOf(Class<?> type) {
        if (!type.isArray()) {
            return BOXED.get(type);
        }
        Class<?> component = type.getComponentType();
        return component.isPrimitive() ? Kind.of(Array.newInstance(component, 0)) : kindOf(component);
    }

    private static int[] shapeOf(Object value) {
        int rank = 0;
        for (Class<?> type = value.getClass(); type.isArray(); type = type.getComponentType()) {
            rank++;
        }
        int[] shape = new int[rank];
        Object first = value;
        for (int axis = 0; axis < rank && first != null; axis++) {
            shape[axis] = Array.getLength(first);
            first = shape[axis] == 0 ? null : Array.get(first, 0);
        }
        return shape;
    }

    private void collect(Object array, int axis) {
        if (array == null) {
            throw new TensorArgumentException("expected a rectangular array, got a null row on axis " + axis);
        }
        if (Array.getLength(array) != shape[axis]) {
            throw new TensorArgumentException("expected a rectangular array of shape " + Arrays.toString(shape)
                + ", got a row of " + Array.getLength(array) + " on axis " + axis);
        }
        if (axis == shape.length - 1) {
            rows.add(array instanceof Object[] ? unboxed((Object[]) array) : array);
            return;
        }
        for (Object row : (Object[]) array) {
            collect(row, axis + 1);
        }
    }

    private Object unboxed(Object[] boxes) {
        Object row = Array.newInstance(kind.elementType, boxes.length);
        for (int i = 0; i < boxes.length; i++) {
            if (boxes[i] == null) {
                throw new TensorArgumentException("expected a " + kind.elementType + " at index " + i + ", got null");
            }
            Array.set(row, i, boxes[i]);
        }
        return row;
    }
}
