package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import java.nio.file.Path;

/**
 * Times each kernel that models and compiled functions run, on any thread, until it is closed.
 *
 * <pre>{@code
 * Profile profile = Profile.start();
 * try (profile) {
 *     model.run(inputs);
 * }
 * System.out.println(profile);
 * profile.save(Path.of("trace.json"));
 * }</pre>
 *
 * <p>On {@code gpu} each kernel is waited for, so its time includes one round trip to the device.
 */
public final class Profile implements AutoCloseable {
    private static final int SHOWN_ROWS = 30;

    private final Handle running = Bridge.call(Calls.PROFILING_START);

    private Profile() {
    }

    /**
     * Starts a profile.
     *
     * @return the profile, which is to be closed before it is read
     */
    public static Profile start() {
        return new Profile();
    }

    /**
     * Lists the slowest kernels, with their share of the time, their calls and their shapes.
     *
     * @param rows how many kernels get a line of their own
     * @return a table whose last line has the total
     * @throws TensorArgumentException if {@code rows} is negative
     */
    public String table(int rows) {
        if (rows < 0) {
            throw new TensorArgumentException("expected a number of rows from 0, got " + rows);
        }
        return Bridge.call(Calls.PROFILING_TABLE, running, rows);
    }

    /**
     * Writes the first 200,000 calls as a Chrome trace, which Perfetto and {@code chrome://tracing} open.
     *
     * @param path the JSON file
     * @throws MSTensorException if the file cannot be written
     */
    public void save(Path path) {
        Bridge.call(Calls.PROFILING_SAVE, running, Arguments.path(path));
    }

    /** Stops timing, and keeps the results. Closing again does nothing. */
    @Override
    public void close() {
        Bridge.call(Calls.PROFILING_STOP, running);
    }

    /** Returns the table of the 30 slowest kernels. */
    @Override
    public String toString() {
        return table(SHOWN_ROWS);
    }
}
