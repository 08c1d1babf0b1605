package com.mindspore;

import com.mindspore.config.MSContext;
import com.mindspore.config.RunnerConfig;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Refusals;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.Supplier;

/**
 * One model for many threads, as in MindSpore Lite. Its workers share one set of weights and compute at once, and
 * further calls wait their turn. Its methods never throw for bad input: they log the cause and answer false or an empty
 * list.
 */
public class ModelParallelRunner {
    private static final Refusals REFUSALS = new Refusals(ModelParallelRunner.class);

    /** Calls share it, so that {@link #free} waits for them. */
    private final ReadWriteLock lifetime = new ReentrantReadWriteLock();
    private volatile Handle handle;
    private Semaphore workers;

    /** Makes a runner that is yet to be given a model. */
    public ModelParallelRunner() {
    }

    /** Returns a number that no other runner has, or 0 before {@link #init} and after {@link #free}. */
    public long getModelParallelRunnerPtr() {
        Handle current = handle;
        return current == null ? 0 : Math.abs(current.id());
    }

    /** Opens a {@code .ms}, {@code .mindir} or ONNX file on the CPU, with a worker for each core. */
    public boolean init(String modelPath) {
        return init(modelPath, new RunnerConfig());
    }

    /** Opens a model file, and returns whether that worked. A runner that has a model keeps it, and returns true. */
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
     */
    public boolean predict(List<MSTensor> inputs, List<MSTensor> outputs) {
        return whileLive("predict", false, () -> {
            List<MSTensor> made;
            workers.acquireUninterruptibly();
            try {
                made = Bridge.call(Calls.MODEL_RUNNER_PREDICT, handle, Arguments.tensors(inputs),
                    Arguments.tensors(outputs));
            } finally {
                workers.release();
            }
            made.forEach(outputs::add);
            return true;
        });
    }

    /** Returns new tensors of zeros with the inputs' names, types and shapes. They are the caller's own. */
    public List<MSTensor> getInputs() {
        return whileLive("getInputs", new ArrayList<>(), () -> Bridge.call(Calls.MODEL_RUNNER_TENSORS, handle, true));
    }

    /** Returns new tensors of zeros with the outputs' names, types and shapes. They are the caller's own. */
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

    private void open(String modelPath, RunnerConfig config) {
        MSContext context = config.getContext();
        Model.refuseAscend(context);
        List<Object> made = Bridge.call(Calls.MODEL_RUNNER, modelPath, config.getWorkersNum(), context.getThreadNum(),
            context.getDeviceTypes());
        workers = new Semaphore(((Long) made.get(1)).intValue(), true);
        handle = (Handle) made.get(0);
    }

    private <T> T whileLive(String method, T refusal, Supplier<T> action) {
        lifetime.readLock().lock();
        try {
            if (handle == null) {
                REFUSALS.refuse(method, "expected a runner with a model, got one that was freed or never given one");
                return refusal;
            }
            return REFUSALS.attempt(method, refusal, action);
        } finally {
            lifetime.readLock().unlock();
        }
    }
}
