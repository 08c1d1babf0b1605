package com.mindspore;

import com.mindspore.config.MSContext;
import com.mindspore.config.RunnerConfig;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Cancellation;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Refusals;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Supplier;

/**
 * One model for many threads, as in MindSpore Lite. Its workers share one set of weights and compute at once, and
 * further calls wait their turn. The methods that Lite has never throw for bad input: they log the cause and return
 * false or an empty list.
 */
public class ModelParallelRunner implements AutoCloseable {
    private static final Refusals REFUSALS = new Refusals(ModelParallelRunner.class);
    private static final String NO_MODEL = "expected a runner with a model, got one that was freed or never given one";

    /** Calls share it, so that {@link #free} waits for them. */
    private final ReadWriteLock lifetime = new ReentrantReadWriteLock();
    private volatile Handle handle;
    private Semaphore workers;
    /** A permit for each call that may compute or wait. */
    private Semaphore places;
    private Duration timeout;

    /** Makes a runner that is yet to be given a model. */
    public ModelParallelRunner() {
    }

    /** {@return a number that no other runner has, or 0 before {@link #init} and after {@link #free}} */
    public long getModelParallelRunnerPtr() {
        Handle current = handle;
        return current == null ? 0 : Math.abs(current.id());
    }

    /**
     * Opens a {@code .ms}, {@code .mindir} or ONNX file on the CPU, with a worker for each core.
     *
     * @param modelPath the model file
     * @return whether the runner has a model
     */
    public boolean init(String modelPath) {
        return init(modelPath, new RunnerConfig());
    }

    /**
     * Opens a model file, and returns whether that worked. A runner that has a model keeps it, and returns true.
     *
     * @param modelPath the model file
     * @param runnerConfig the workers, threads and limits to use
     * @return whether the runner has a model
     */
    public boolean init(String modelPath, RunnerConfig runnerConfig) {
        return REFUSALS.attempt("init", false, () -> {
            lifetime.writeLock().lock();
            try {
                if (handle == null) {
                    open(Arguments.required(modelPath, "a path"), Arguments.required(runnerConfig, "a configuration"));
                }
                return true;
            } finally {
                lifetime.writeLock().unlock();
            }
        });
    }

    /**
     * Computes the outputs for the caller's tensors, and returns whether that worked.
     *
     * @param inputs a tensor for each input, in order, of any shape that the model can take
     * @param outputs an empty list, which gets new tensors, or a tensor to fill for each output
     * @return whether the model ran
     */
    public boolean predict(List<MSTensor> inputs, List<MSTensor> outputs) {
        return whileLive("predict", false, () -> {
            compute(Arguments.tensors(inputs), Arguments.tensors(outputs)).forEach(outputs::add);
            return true;
        });
    }

    /**
     * Computes new tensors as {@link #predict} does, but throws the cause of a failure.
     *
     * @param inputs a tensor for each input, in order, of any shape that the model can take
     * @return the outputs, in their order
     * @throws TensorArgumentException if the inputs do not fit the model
     * @throws QueueFullException if the queue is full
     * @throws TensorStateException if the runner has no model
     * @throws CancelledException if the thread is interrupted or its time is up, while it waits or computes
     */
    public List<MSTensor> run(MSTensor... inputs) {
        return withModel(() -> compute(Arguments.tensors(inputs), List.of()));
    }

    /**
     * Runs once on inputs of ones, so that the first request of these shapes finds the model ready.
     *
     * @param shapes by the inputs' names; an input that is left out has its declared shape, with 1 where dynamic
     * @throws TensorArgumentException if the model cannot take these shapes
     */
    public void warmUp(Map<String, int[]> shapes) {
        withModel(() ->
            Bridge.callInterruptibly(Calls.MODEL_RUNNER_WARM_UP, handle, Arguments.required(shapes, "shapes")));
    }

    /** {@return new tensors of zeros with the inputs' names, types and shapes} They are the caller's own. */
    public List<MSTensor> getInputs() {
        return whileLive("getInputs", new ArrayList<>(), () -> Bridge.call(Calls.MODEL_RUNNER_TENSORS, handle, true));
    }

    /** {@return new tensors of zeros with the outputs' names, types and shapes} They are the caller's own. */
    public List<MSTensor> getOutputs() {
        return whileLive("getOutputs", new ArrayList<>(), () -> Bridge.call(Calls.MODEL_RUNNER_TENSORS, handle, false));
    }

    /** Waits for the calls under way, and releases the model. Freeing again does nothing. */
    public void free() {
        lifetime.writeLock().lock();
        try {
            Handle previous = handle;
            handle = null;
            if (previous != null) {
                previous.release();
            }
        } finally {
            lifetime.writeLock().unlock();
        }
    }

    /** The same as {@link #free}. */
    @Override
    public void close() {
        free();
    }

    private void open(String modelPath, RunnerConfig config) {
        MSContext context = config.getContext();
        Model.refuseAscend(context);
        List<Object> made = Bridge.call(Calls.MODEL_RUNNER, modelPath, config.getWorkersNum(), context.getThreadNum(),
            context.getDeviceTypes());
        int count = ((Long) made.get(1)).intValue();
        workers = new Semaphore(count, true);
        places = new Semaphore((int) Math.min(Integer.MAX_VALUE, (long) count + config.getQueueLimit()));
        timeout = config.getTimeout().orElse(null);
        handle = (Handle) made.get(0);
    }

    @SuppressWarnings("try")
    private List<MSTensor> compute(List<MSTensor> inputs, List<MSTensor> outputs) {
        if (!places.tryAcquire()) {
            throw new QueueFullException("expected room in the runner's queue, got a full one, of length "
                + workers.getQueueLength());
        }
        try (Deadline deadline = timeout == null ? null : Deadline.after(timeout)) {
            Cancellation.acquire(workers);
            try {
                return Bridge.callInterruptibly(Calls.MODEL_RUNNER_PREDICT, handle, inputs, outputs);
            } finally {
                workers.release();
            }
        } finally {
            places.release();
        }
    }

    private <T> T withModel(Supplier<T> action) {
        lifetime.readLock().lock();
        try {
            if (handle == null) {
                throw new TensorStateException(NO_MODEL);
            }
            return action.get();
        } finally {
            lifetime.readLock().unlock();
        }
    }

    private <T> T whileLive(String method, T refusal, Supplier<T> action) {
        if (handle == null) { // No need to start Python for this.
            REFUSALS.refuse(method, NO_MODEL);
            return refusal;
        }
        return REFUSALS.attempt(method, refusal, () -> withModel(action));
    }
}
