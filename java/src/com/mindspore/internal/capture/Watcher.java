package com.mindspore.internal.capture;

import com.mindspore.TensorArgumentException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongFunction;
import java.util.function.Supplier;

/** Numbers the states of all that a function reaches besides its arguments. Equal states get the same number. */
public final class Watcher {
    private static final System.Logger LOG = System.getLogger("com.mindspore");
    private static final int MOST_STATES = 64;
    private static final int MOST_TRACES_IN_A_ROW = 3;

    private final Object function;
    private final Reads reads;
    private final Map<List<Object>, Long> numbers = new LinkedHashMap<>(MOST_STATES, 0.75f, true);
    private final AtomicLong states = new AtomicLong();
    private final AtomicLong newStatesInARow = new AtomicLong();
    private final AtomicLong plainRuns = new AtomicLong();
    private final AtomicLong tracedRuns = new AtomicLong();
    private int latestSize;

    /**
     * Reads a function's code.
     *
     * @param function a lambda, or an object with an {@code apply} method
     * @param caller the call that it was passed to, which tells a lambda from others of its class
     * @param wrapper the class of compiled functions, which may call one another
     */
    public Watcher(Object function, StackWalker.StackFrame caller, Class<?> wrapper) {
        this.function = function;
        reads = new Reads(wrapper);
        reads.meet(function.getClass(), caller);
    }

    /**
     * Makes one call. A replay stores nothing in Java, so it serves only a state that the function leaves as it is.
     *
     * @param <T> the type of the result
     * @param arguments the call's arguments
     * @param forms gives the shapes and types of the tensors among some objects
     * @param plain runs the function itself
     * @param meet gets each object that the function reaches, before it is traced for a new state
     * @param compiled runs the plans of the state with that number
     * @return the result of either
     * @throws TensorArgumentException if the function reads the clock or a random source
     */
    public <T> T call(List<?> arguments, Function<List<?>, Object> forms, Supplier<T> plain,
        Consumer<Object> meet, LongFunction<T> compiled) {
        Snapshot before = snapshot(arguments, forms);
        if (before.unwatchable != null) {
            notePlainRun(before.unwatchable, 1);
            return plain.get();
        }
        Long known = numberOf(before);
        if (known != null) {
            newStatesInARow.lazySet(0);
            long runs = tracedRuns.get();
            try {
                return compiled.apply(known);
            } finally {
                // Other arguments were traced, and with those it may have written something.
                if (runs != tracedRuns.get() && !known.equals(numberOf(snapshot(arguments, forms)))) {
                    forget(known);
                }
            }
        }
        before.values.replaceAll(each -> each instanceof Elements ? ((Elements) each).copy() : each);
        before.seen.forEach(meet);
        long number = states.getAndIncrement();
        // A trace costs more than a plain run, and one of a learning rate or a step count would never be replayed.
        boolean keepsChanging = newStatesInARow.incrementAndGet() > MOST_TRACES_IN_A_ROW;
        T result = reads.mayStore || keepsChanging ? plain.get() : compiled.apply(number);
        // Assigning an argument to a field that already holds it would look like no change.
        if (before.values.equals(snapshot(arguments, forms).values)
            && !(reads.mayStore && arguments.stream().anyMatch(before.seen::contains))) {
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

    /** Notes that the compiled form has run the function's own code. */
    public void noteRun() {
        tracedRuns.incrementAndGet();
    }

    private synchronized Snapshot snapshot(List<?> arguments, Function<List<?>, Object> forms) {
        Snapshot snapshot;
        int known;
        do {
            known = reads.size();
            snapshot = new Snapshot(function, reads, latestSize);
            latestSize = snapshot.values.size();
        } while (known != reads.size());
        if (reads.unseen != null) {
            throw new TensorArgumentException("compile expected work that it can replay, got a function that calls "
                + reads.unseen + ": get the value outside and pass it as a tensor, or use TensorRandom");
        }
        if (reads.mayStore) { // What it makes and keeps for a new shape must not be a trace's stand-in.
            snapshot.values.add(forms.apply(arguments));
        }
        if (reads.readsForms) { // Python never hears of a tensor that is only asked for its shape.
            snapshot.values.add(forms.apply(snapshot.found));
        }
        if (reads.unwatchable != null) {
            snapshot.unwatchable = reads.unwatchable;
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

    private synchronized void forget(long number) {
        numbers.values().remove(number);
    }

    private void notePlainRun(String cause, int warnAt) {
        if (plainRuns.incrementAndGet() == warnAt) {
            LOG.log(System.Logger.Level.WARNING, "a compiled function is not replayed, because " + cause);
        }
    }
}
