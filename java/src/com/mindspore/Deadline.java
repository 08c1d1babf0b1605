package com.mindspore;

import com.mindspore.internal.Cancellation;
import java.time.Duration;

/**
 * Limits the time of the work that its thread does while it is open.
 *
 * <pre>{@code
 * try (Deadline deadline = Deadline.after(Duration.ofMillis(200))) {
 *     return model.run(inputs);
 * }
 * }</pre>
 *
 * <p>Once it has passed, whatever an interrupt would stop throws {@link CancelledException}: a model's run, a wait for
 * a runner's worker, a compiled function, a gradient, an evaluation, and {@link MSTensor#toFloatArray} and its like
 * while they wait for a GPU. Of several open deadlines, the earliest counts.
 */
public final class Deadline implements AutoCloseable {
    private final Cancellation limit;

    private Deadline(Duration time) {
        limit = Cancellation.after(time);
    }

    /**
     * Opens a deadline on the current thread.
     *
     * @param time how long from now; zero or less has passed already
     * @return the deadline, to be closed
     * @throws TensorArgumentException if the time is null
     */
    public static Deadline after(Duration time) {
        return new Deadline(Arguments.required(time, "a duration"));
    }

    /** Lifts this limit, from any thread. Closing again does nothing. */
    @Override
    public void close() {
        limit.close();
    }
}
