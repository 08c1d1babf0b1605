package com.mindspore.train;

import static com.mindspore.internal.Checks.required;

import com.mindspore.MSTensor;
import com.mindspore.MSTensorException;
import com.mindspore.Model;
import com.mindspore.TensorArgumentException;
import com.mindspore.TensorScope;
import com.mindspore.TensorStateException;
import com.mindspore.Tensors;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Callback;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Checks;
import com.mindspore.internal.Handle;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/**
 * Updates parameters in place, with the arithmetic of {@code torch.optim}.
 *
 * <pre>{@code
 * Optimizer optimizer = Optimizer.adamW(model.getParameters(), 1e-4).maxGradNorm(1);
 * BinaryOperator<MSTensor> step = Tensors.compile((pictures, labels) ->
 *     optimizer.minimize(() -> model.run(pictures).get(0).crossEntropy(labels)));
 * }</pre>
 *
 * <p>{@link MSTensor#setRequiresGrad} freezes a parameter. Any setting may change between steps. One thread
 * at a time may use an optimiser.
 */
public final class Optimizer implements AutoCloseable {
    private final Handle handle;

    private Optimizer(String kind, Map<String, MSTensor> parameters, double lr) {
        handle = Bridge.call(Calls.OPTIM_OPEN_OPTIMIZER, kind, required(parameters, "parameters"), lr);
    }

    /**
     * Makes stochastic gradient descent, with no momentum and no weight decay.
     *
     * @param parameters the float tensors to train, by name, such as {@link Model#getParameters} gives
     * @param lr the learning rate
     * @return the optimiser
     * @throws TensorArgumentException if there are no parameters, one is no float tensor, or {@code lr} is negative
     */
    public static Optimizer sgd(Map<String, MSTensor> parameters, double lr) {
        return new Optimizer("SGD", parameters, lr);
    }

    /**
     * Makes Adam, with betas of 0.9 and 0.999, an epsilon of 1e-8 and no weight decay.
     *
     * @param parameters the float tensors to train, by name, such as {@link Model#getParameters} gives
     * @param lr the learning rate
     * @return the optimiser
     * @throws TensorArgumentException if there are no parameters, one is no float tensor, or {@code lr} is negative
     */
    public static Optimizer adam(Map<String, MSTensor> parameters, double lr) {
        return new Optimizer("Adam", parameters, lr);
    }

    /**
     * Makes AdamW, which is Adam with a weight decay of 0.01 that shrinks the parameters directly.
     *
     * @param parameters the float tensors to train, by name, such as {@link Model#getParameters} gives
     * @param lr the learning rate
     * @return the optimiser
     * @throws TensorArgumentException if there are no parameters, one is no float tensor, or {@code lr} is negative
     */
    public static Optimizer adamW(Map<String, MSTensor> parameters, double lr) {
        return new Optimizer("AdamW", parameters, lr);
    }

    /**
     * Scales gradients by one factor, so that their norm, as one vector, is at most a limit.
     *
     * @param gradients float tensors by name
     * @param maxNorm the limit
     * @return new tensors under the same names
     * @throws TensorArgumentException if {@code maxNorm} is negative
     */
    public static Map<String, MSTensor> clipGradNorm(Map<String, MSTensor> gradients, double maxNorm) {
        return Bridge.call(Calls.OPTIM_CLIP_GRAD_NORM, required(gradients, "gradients"), maxNorm);
    }

    /**
     * Sets SGD's momentum.
     *
     * @param momentum the share of the last update that the next one keeps
     * @return this optimiser
     * @throws TensorArgumentException if it is negative, or this is not SGD
     */
    public Optimizer momentum(double momentum) {
        return configured("momentum", momentum);
    }

    /**
     * Chooses Nesterov's form of SGD's momentum, which must be set first.
     *
     * @param nesterov whether to use it
     * @return this optimiser
     * @throws TensorArgumentException if there is no momentum
     */
    public Optimizer nesterov(boolean nesterov) {
        return configured("nesterov", nesterov);
    }

    /**
     * Sets how slowly Adam's running means forget.
     *
     * @param first for the mean of the gradient
     * @param second for the mean of its square
     * @return this optimiser
     * @throws TensorArgumentException if one is not from 0 to below 1, or this is SGD
     */
    public Optimizer betas(double first, double second) {
        return configured("betas", List.of(first, second));
    }

    /**
     * Sets the number that Adam adds to its divisor.
     *
     * @param eps the number
     * @return this optimiser
     * @throws TensorArgumentException if it is negative, or this is SGD
     */
    public Optimizer eps(double eps) {
        return configured("eps", eps);
    }

    /**
     * Sets the weight decay.
     *
     * @param weightDecay how strongly each step pulls the parameters towards 0
     * @return this optimiser
     * @throws TensorArgumentException if it is negative
     */
    public Optimizer weightDecay(double weightDecay) {
        return configured("weight_decay", weightDecay);
    }

    /**
     * Makes each step clip its gradients first, as {@link #clipGradNorm} does.
     *
     * @param maxNorm the limit
     * @return this optimiser
     * @throws TensorArgumentException if it is negative
     */
    public Optimizer maxGradNorm(double maxNorm) {
        return configured("max_grad_norm", maxNorm);
    }

    /**
     * Returns the learning rate.
     *
     * @return the rate of the next step
     */
    public double getLearningRate() {
        return Bridge.<Double>call(Calls.OPTIM_GET_LR, live());
    }

    /**
     * Changes the learning rate. A compiled step takes a changing rate as an input.
     *
     * @param lr the rate of the next steps
     * @throws TensorArgumentException if it is negative
     */
    public void setLearningRate(double lr) {
        configured("lr", lr);
    }

    /**
     * Updates each parameter by its gradient. One that is frozen, or whose gradient is null, stays as it is.
     *
     * @param gradients a gradient under each parameter's name
     * @throws TensorArgumentException if a name is missing or unknown, or a shape or a device differs
     */
    public void step(Map<String, MSTensor> gradients) {
        Bridge.callInterruptibly(Calls.OPTIM_STEP, live(), required(gradients, "gradients"));
    }

    /**
     * Computes a loss once, on this thread, and takes one step down its gradient. The tensors that the loss makes are
     * freed when it ends. What it throws reaches the caller, and no parameter has then changed.
     *
     * @param loss reads the parameters, itself or through their model, and gives a float tensor of one element
     * @return the loss before the step, which the caller owns
     * @throws TensorArgumentException if the loss gives another tensor, or depends on no parameter
     */
    public MSTensor minimize(Supplier<MSTensor> loss) {
        required(loss, "a loss");
        Callback callback = none -> required(loss.get(), "the loss to return a tensor");
        try (TensorScope scope = TensorScope.open()) {
            return scope.keep(Bridge.<MSTensor>callInterruptibly(Calls.OPTIM_MINIMIZE, live(), callback));
        }
    }

    /**
     * Returns a copy of the state, which {@link Tensors#saveWeights} can write.
     *
     * @return new tensors, by names such as {@code "dense.weight.exp_avg"}
     */
    public Map<String, MSTensor> getState() {
        return Bridge.call(Calls.OPTIM_GET_STATE, live());
    }

    /**
     * Restores a saved state.
     *
     * @param state what {@link #getState} gave, here or in Python
     * @throws TensorArgumentException if it is that of another optimiser or other parameters
     */
    public void setState(Map<String, MSTensor> state) {
        Bridge.call(Calls.OPTIM_SET_STATE, live(), required(state, "a state"));
    }

    /**
     * Writes a checkpoint: one weights file with the parameters, the state and the learning rate.
     *
     * @param path a name that ends in {@code .safetensors} or {@code .npz}
     * @throws MSTensorException if it cannot be written, which leaves any old file whole
     */
    public void save(Path path) {
        save(path, Map.of());
    }

    /**
     * Writes a checkpoint with more tensors, such as the epoch or a generator's state.
     *
     * @param path a name that ends in {@code .safetensors} or {@code .npz}
     * @param extra tensors by name, which {@link #load} returns
     * @throws MSTensorException if it cannot be written, which leaves any old file whole
     */
    public void save(Path path, Map<String, MSTensor> extra) {
        Bridge.call(Calls.OPTIM_SAVE, live(), Checks.path(path), required(extra, "extra tensors"));
    }

    /**
     * Restores the parameters, the state and the learning rate from a checkpoint.
     *
     * @param path a file that {@link #save(Path)} wrote, here or in Python
     * @return its extra tensors, on {@code cpu}
     * @throws MSTensorException if it cannot be read or does not fit, which changes nothing
     */
    public Map<String, MSTensor> load(Path path) {
        return Bridge.call(Calls.OPTIM_LOAD, live(), Checks.path(path));
    }

    /** Releases the state. The parameters stay alive. Closing again does nothing. */
    @Override
    public void close() {
        handle.release();
    }

    private Optimizer configured(String name, Object value) {
        Bridge.call(Calls.OPTIM_CONFIGURE, live(), name, value);
        return this;
    }

    private Handle live() {
        if (!handle.isOpen()) {
            throw new TensorStateException("expected an open optimiser, got one that was closed");
        }
        return handle;
    }
}
