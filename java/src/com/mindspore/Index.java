package com.mindspore;

import java.util.Arrays;

/**
 * One item of an index, for {@link MSTensor#get(Index...)}. Negative positions count from the end, and slices are cut
 * to the axis. NumPy's {@code t[1, 2:, ..., ::-1, None]} is
 * {@code t.get(at(1), from(2), ellipsis(), all().step(-1), newAxis())}.
 */
public final class Index {
    /** A position, a slice's start, stop and step, text for the ellipsis, or null for a new axis. */
    final Object item;

    private Index(Object item) {
        this.item = item;
    }

    /** Picks one position, and removes the axis. */
    public static Index at(int position) {
        return new Index(position);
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
            throw new MSTensorException("expected a slice to take a step, got " + (item == null ? "a new axis" : item));
        }
        Integer[] slice = Arrays.copyOf((Integer[]) item, 3);
        slice[2] = step;
        return new Index(slice);
    }

    private static Index between(Integer start, Integer stop) {
        return new Index(new Integer[] {start, stop});
    }
}
