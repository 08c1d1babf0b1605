package com.mindspore;

import java.util.Arrays;

/**
 * One item of an index, for {@link MSTensor#get(Index...)} and {@link MSTensor#set(MSTensor, Index...)}. Negative
 * positions count from the end, and slices are cut to the axis. NumPy's {@code t[1, 2:, ..., ::-1, None]} is
 * {@code t.get(at(1), from(2), ellipsis(), all().step(-1), newAxis())}.
 */
public final class Index {
    /** A position, an array or a tensor, a slice's start, stop and step, text for the ellipsis, or null for an axis. */
    private final Object item;

    private Index(Object item) {
        this.item = item;
    }

    /** Picks one position, and removes the axis. */
    public static Index at(int position) {
        return new Index(position);
    }

    /** Picks by a tensor of integer positions, or by a mask of bools, as NumPy does. */
    public static Index of(MSTensor positionsOrMask) {
        return new Index(Arguments.tensor(positionsOrMask));
    }

    /** Picks several positions, in this order. */
    public static Index of(int... positions) {
        return new Index(Arguments.required(positions, "positions").clone());
    }

    /** Slices from {@code start} up to, but not including, {@code stop}. */
    public static Index slice(int start, int stop) {
        return between(start, stop);
    }

    /** Slices from {@code start} to the end. */
    public static Index from(int start) {
        return between(start, null);
    }

    /** Slices from the beginning up to, but not including, {@code stop}. */
    public static Index until(int stop) {
        return between(null, stop);
    }

    /** Slices the whole axis. */
    public static Index all() {
        return between(null, null);
    }

    /** Stands for all the axes that the other items leave. */
    public static Index ellipsis() {
        return new Index("...");
    }

    /** Inserts an axis of length 1. */
    public static Index newAxis() {
        return new Index(null);
    }

    /** Returns this slice with another step. A negative one walks backwards. */
    public Index step(int step) {
        if (!(item instanceof Integer[])) {
            Object found = item instanceof MSTensor || item instanceof int[] ? "several positions" : item;
            throw new MSTensorException("expected a slice to take a step, got " + (item == null ? "a new axis"
                : found));
        }
        Integer[] slice = Arrays.copyOf((Integer[]) item, 3);
        slice[2] = step;
        return new Index(slice);
    }

    /** Returns an index as Python takes it. */
    static Object items(Index[] index) {
        Object[] items = new Object[Arguments.required(index, "an index").length];
        Arrays.setAll(items, at -> Arguments.required(index[at], "an index").item);
        return items;
    }

    private static Index between(Integer start, Integer stop) {
        return new Index(new Integer[] {start, stop});
    }
}
