package com.mindspore;

import com.mindspore.config.DeviceType;
import com.mindspore.config.MSContext;
import com.mindspore.config.ModelType;
import com.mindspore.config.TrainCfg;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Mirror;
import com.mindspore.internal.Refusals;
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;

/**
 * A {@code .ms}, {@code .mindir} or ONNX model, on mstensor's engine or on ONNX Runtime. The file's bytes tell its
 * format.
 *
 * <p>The methods that MindSpore Lite has never throw for bad input: they log the cause and return false, null or an
 * empty list. All the others throw {@link MSTensorException}.
 *
 * <p>The tensors that the getters give are handles on the model's own. They follow each {@link #resize} and
 * {@link #predict}, and freeing one leaves the model whole.
 */
public class Model implements AutoCloseable {
    private static final Refusals REFUSALS = new Refusals(Model.class);

    private final AtomicReference<Handle> handle = new AtomicReference<>();
    private volatile boolean mayLackInputs;
    /** Null unless the model was built by MindSpore Lite's rules. */
    private volatile LitePorts litePorts;

    /** Makes a model that is yet to be built. */
    public Model() {
    }

    /**
     * Makes a model that is yet to be built. The address of one of MindSpore Lite's native models is of no use.
     *
     * @param modelPtr ignored
     */
    public Model(long modelPtr) {
    }

    /**
     * Opens a model file, to run on the CPU.
     *
     * @param path the file, which may lie in a jar or any other file system
     * @return the model, to be closed
     * @throws ModelFileException if the file is missing, or is no model that can run here
     */
    public static Model load(Path path) {
        return load(path, new ModelOptions());
    }

    /**
     * Opens a model file. Any files of weights must lie in its folder or below it.
     *
     * @param path the file, which may lie in a jar or any other file system
     * @param options where and how it is to run
     * @return the model, to be closed
     * @throws ModelFileException if the file is missing, or is no model that can run here
     * @throws TensorArgumentException if an option does not fit the model
     */
    public static Model load(Path path, ModelOptions options) {
        Model model = new Model();
        model.replaceWith(ModelFiles.load(path, Arguments.required(options, "options").values()));
        return model;
    }

    /**
     * Opens a file, and returns whether that worked. Any {@link ModelType} opens any format. As in MindSpore Lite, the
     * context needs a device, a model is built only once, and its inputs must be filled before {@link #predict}. {@link
     * ModelType#MT_ONNX} waives all three.
     *
     * @param modelPath the model file
     * @param modelType a constant of {@link ModelType}
     * @param context the devices and threads to use
     * @return whether the model was built
     */
    public boolean build(String modelPath, int modelType, MSContext context) {
        return REFUSALS.attempt("build", false, () -> open(modelPath, modelType, context));
    }

    /**
     * Builds from all the bytes of a buffer, which is not needed afterwards. Returns whether that worked.
     *
     * @param buffer the bytes of a model file
     * @param modelType a constant of {@link ModelType}
     * @param context the devices and threads to use
     * @return whether the model was built
     */
    public boolean build(MappedByteBuffer buffer, int modelType, MSContext context) {
        return REFUSALS.attempt("build", false,
            () -> open(buffer == null ? null : ((ByteBuffer) buffer).duplicate().clear(), modelType, context));
    }

    /**
     * Builds from a graph. The graph decides whether the model trains, and a new one is in eval mode.
     *
     * @param graph a loaded graph, which is not needed afterwards
     * @param context the settings, with a device
     * @param cfg the settings for training, or null for the defaults
     * @return whether that worked
     */
    public boolean build(Graph graph, MSContext context, TrainCfg cfg) {
        return REFUSALS.attempt("build", false, () -> {
            Handle file = Arguments.required(graph, "a graph").live();
            checkAsLiteDoes(ModelType.MT_MINDIR, Arguments.required(context, "a context"));
            TrainCfg settings = cfg == null ? new TrainCfg() : cfg;
            replaceWith(Bridge.callInterruptibly(Calls.LITE_TRAINING_BUILD, file, context.getThreadNum(),
                context.getDeviceTypes(), settings.getLossName(), settings.getLossScale()));
            mayLackInputs = true;
            litePorts = new LitePorts(live(), true);
            return true;
        });
    }

    /**
     * Builds from a file if the key is empty. Decryption is not supported, so any other key gives false.
     *
     * @param modelPath the model file
     * @param modelType a constant of {@link ModelType}
     * @param context the devices and threads to use
     * @param decKey the key, which must be empty
     * @param decMode ignored
     * @param cryptoLibPath ignored
     * @return whether the model was built
     */
    public boolean build(String modelPath, int modelType, MSContext context, char[] decKey, String decMode,
        String cryptoLibPath) {
        return isEmptyKey(decKey) && build(modelPath, modelType, context);
    }

    /**
     * Builds from a buffer if the key is empty. Decryption is not supported, so any other key gives false.
     *
     * @param buffer the bytes of a model file
     * @param modelType a constant of {@link ModelType}
     * @param context the devices and threads to use
     * @param decKey the key, which must be empty
     * @param decMode ignored
     * @param cryptoLibPath ignored
     * @return whether the model was built
     */
    public boolean build(MappedByteBuffer buffer, int modelType, MSContext context, char[] decKey, String decMode,
        String cryptoLibPath) {
        return isEmptyKey(decKey) && build(buffer, modelType, context);
    }

    /**
     * Computes the model's outputs from its inputs. Returns whether that worked.
     *
     * @return whether the model ran
     */
    public boolean predict() {
        return REFUSALS.attempt("predict", false, () -> {
            Handle model = live();
            LitePorts ports = litePorts;
            if (ports == null) {
                Bridge.callInterruptibly(Calls.MODEL_PREDICT, model);
            } else {
                ports.predict(mayLackInputs ? Calls.MODEL_PREDICT_IF_FILLED : Calls.MODEL_PREDICT);
                mayLackInputs = false;
            }
            return true;
        });
    }

    /**
     * The same as {@link #predict}.
     *
     * @return whether the model ran
     */
    public boolean runStep() {
        return predict();
    }

    /**
     * Computes new tensors from the caller's, and leaves the model's own alone. Any shape that the model allows will
     * do, and several threads may run at once.
     *
     * <p>Gradients and compiled functions pass through it, and an interrupt or a {@link Deadline} stops it.
     *
     * @param inputs in the order of the model's inputs, or in any order if each has its input's name
     * @return the outputs, in their order
     * @throws TensorArgumentException if the inputs do not fit the model
     * @throws CancelledException if the thread is interrupted or its time is up
     */
    public List<MSTensor> run(MSTensor... inputs) {
        return GraphMode.callInterruptibly(Calls.MODEL_RUN, live(), inputs, null);
    }

    /**
     * Runs on tensors by name, as {@link #run(MSTensor...)} does by position.
     *
     * @param inputs by their names; one that has a default value in the file may be left out
     * @return the outputs by their names, in their order
     * @throws TensorArgumentException if the inputs do not fit the model
     * @throws CancelledException if the thread is interrupted or its time is up
     */
    public Map<String, MSTensor> run(Map<String, MSTensor> inputs) {
        return runByName(inputs, null);
    }

    /**
     * Runs with other weights for this one call, on mstensor's engine. The model's own stay as they are.
     *
     * @param inputs by their names
     * @param parameters some or all of the weights, by the names of {@link #getParameters}
     * @return the outputs by their names, in their order
     * @throws TensorArgumentException if the inputs or the weights do not fit the model
     * @throws ModelFileException if the model has an op that the engine lacks
     */
    public Map<String, MSTensor> run(Map<String, MSTensor> inputs, Map<String, MSTensor> parameters) {
        Arguments.required(parameters, "parameters").values().forEach(Arguments::tensor);
        return runByName(inputs, parameters);
    }

    /**
     * Runs a model that has ports of strings, which no tensor can hold.
     *
     * @param inputs by their names: an {@link MSTensor}, or for strings a {@code List} with a level for each dimension
     * @return all the outputs by their names, in the same forms
     * @throws TensorArgumentException if the inputs do not fit the model
     */
    public Map<String, Object> runValues(Map<String, ?> inputs) {
        return GraphMode.callInterruptibly(Calls.MODEL_RUN_VALUES, live(), Arguments.required(inputs, "inputs"));
    }

    /**
     * Returns new handles on the float weights. A write to one changes the model, and closing one does not.
     *
     * @return the weights by the file's names, in its order
     * @throws ModelFileException if the model has an op that mstensor's engine lacks
     */
    public Map<String, MSTensor> getParameters() {
        return Bridge.call(Calls.MODEL_PARAMETERS, live());
    }

    /**
     * Writes the model with its present weights, in the format that was opened. On an error the file stays as it was.
     *
     * @param path a file of the default file system
     * @throws ModelFileException if the file cannot be written
     */
    public void save(Path path) {
        Bridge.call(Calls.MODEL_SAVE, live(), Arguments.path(path));
    }

    /**
     * Gives some inputs new shapes, all or none, and returns whether that worked. ONNX allows what it declares as
     * dynamic, and the other formats whatever their graph can take. Until then a dynamic dimension has the length 1,
     * which after MindSpore Lite's {@code build} reads as -1.
     *
     * @param inputs the inputs to change, from {@link #getInputs}
     * @param dims a new shape for each of them
     * @return whether the shapes were changed
     */
    public boolean resize(List<MSTensor> inputs, int[][] dims) {
        return REFUSALS.attempt("resize", false, () -> {
            LitePorts own = litePorts;
            if (own != null) {
                own.forEachMirror(Mirror::end);
            }
            int[] positions = Bridge.callInterruptibly(Calls.MODEL_RESIZE, live(), inputs, dims);
            if (own != null) {
                own.resized(positions);
            }
            return true;
        });
    }

    /** {@return new handles on the inputs} */
    public List<MSTensor> getInputs() {
        return REFUSALS.attempt("getInputs", new ArrayList<>(), () -> ports(true));
    }

    /** {@return new handles on the outputs} */
    public List<MSTensor> getOutputs() {
        return REFUSALS.attempt("getOutputs", new ArrayList<>(), () -> ports(false));
    }

    /**
     * {@return a new handle on an input, or null if none has this name}
     *
     * @param tensorName the tensor's name
     */
    public MSTensor getInputByTensorName(String tensorName) {
        return REFUSALS.attempt("getInputByTensorName", null, () -> named(true, tensorName));
    }

    /**
     * {@return a new handle on an output, or null if none has this name}
     *
     * @param tensorName the tensor's name
     */
    public MSTensor getOutputByTensorName(String tensorName) {
        return REFUSALS.attempt("getOutputByTensorName", null, () -> named(false, tensorName));
    }

    /**
     * {@return new handles on those of the outputs that a node gives, or null for a null name}
     *
     * @param nodeName the node's name in the file
     */
    public List<MSTensor> getOutputsByNodeName(String nodeName) {
        return REFUSALS.attempt("getOutputsByNodeName", nodeName == null ? null : new ArrayList<>(), () -> {
            int[] positions = Bridge.call(Calls.MODEL_OUTPUTS_OF_NODE, live(), Arguments.required(nodeName, "a name"));
            return Arrays.stream(positions).mapToObj(at -> port(false, at)).collect(Collectors.toList());
        });
    }

    /** {@return the names of the outputs, in their order} */
    public List<String> getOutputTensorNames() {
        return REFUSALS.attempt("getOutputTensorNames", new ArrayList<>(),
            () -> Bridge.call(Calls.MODEL_OUTPUT_NAMES, live()));
    }

    /** {@return each input's shape as the file declares it, in order and by name, with -1 for a dynamic dimension} */
    public Map<String, int[]> getInputShapes() {
        return Bridge.call(Calls.MODEL_SHAPES, live(), true);
    }

    /** {@return each output's shape as the file declares it, in order and by name, with -1 for a dynamic dimension} */
    public Map<String, int[]> getOutputShapes() {
        return Bridge.call(Calls.MODEL_SHAPES, live(), false);
    }

    /** {@return the keys and values that the model's exporter stored} */
    public Map<String, String> getMetadata() {
        return Bridge.call(Calls.MODEL_METADATA, live());
    }

    /** {@return what a plain run computes on: {@code mstensor}, or the providers of ONNX Runtime that it really has} */
    public List<String> getProviders() {
        return Bridge.call(Calls.MODEL_PROVIDERS, live());
    }

    /**
     * {@return whether the file can be read} Its settings are for MindSpore Lite's own runtime, and are ignored.
     *
     * @param configPath the file of settings
     */
    public boolean loadConfig(String configPath) {
        if (configPath == null || !new File(configPath).isFile()) {
            return REFUSALS.refuse("loadConfig", "expected the path of a file, got " + configPath);
        }
        REFUSALS.ignore("loadConfig", configPath);
        return true;
    }

    /**
     * {@return false for null} The settings are for MindSpore Lite's own runtime, and are ignored.
     *
     * @param section the name of a group of settings
     * @param config the settings by name
     */
    public boolean updateConfig(String section, HashMap<String, String> config) {
        if (section == null || config == null) {
            return REFUSALS.refuse("updateConfig", "expected a section and its settings, got null");
        }
        REFUSALS.ignore("updateConfig", "[" + section + "] " + config.keySet());
        return true;
    }

    /**
     * Writes a training model as a {@code .ms} file, with its present weights. An existing file is replaced.
     *
     * @param fileName the path, to which {@code .ms} is added if it lacks that
     * @param quantizationType 0 for floats, 1 for 8 bits where the rank is 2 or more, 2 for 8 bits as in the source
     * @param isOnlyExportInfer true for what eval mode runs, false for the whole graph, from which training resumes
     * @param outputTensorNames tensors to give in place of eval mode's outputs, or null
     * @return whether that worked
     */
    public boolean export(String fileName, int quantizationType, boolean isOnlyExportInfer,
        List<String> outputTensorNames) {
        return attempt("export", Calls.LITE_TRAINING_EXPORT, fileName, quantizationType, isOnlyExportInfer,
            outputTensorNames);
    }

    /**
     * Writes the bare constants of a training model's export for inference, as MindSpore Lite Micro reads them.
     *
     * @param weightFile the path
     * @param isInference must be true
     * @param enableFp16 whether to narrow float32 to float16
     * @param changeableWeightsName the constants whose shapes are written before their data
     * @return whether that worked
     * @throws NullPointerException if the model trains and the names are null, as in MindSpore Lite
     */
    public boolean exportWeightsCollaborateWithMicro(String weightFile, boolean isInference, boolean enableFp16,
        List<String> changeableWeightsName) {
        Handle model = handle.get();
        if (changeableWeightsName == null && model != null && Bridge.<Boolean>call(Calls.LITE_TRAINING_TRAINS, model)) {
            throw new NullPointerException("expected a list of names, got null");
        }
        return attempt("exportWeightsCollaborateWithMicro", Calls.LITE_TRAINING_EXPORT_FOR_MICRO, weightFile,
            isInference, enableFp16, changeableWeightsName);
    }

    /**
     * Gives every float32 constant of a training model: its weights, and its optimiser's state and settings.
     *
     * @return new handles that show the live values, in the file's order; none for another model
     */
    public List<MSTensor> getFeatureMaps() {
        return REFUSALS.attempt("getFeatureMaps", new ArrayList<>(),
            () -> Bridge.call(Calls.LITE_TRAINING_FEATURE_MAPS, live()));
    }

    /**
     * Copies tensors into the feature maps of their names. Those before a bad one stay applied.
     *
     * @param features one or more tensors, each with as many bytes as its feature map
     * @return whether that worked
     */
    public boolean updateFeatureMaps(List<MSTensor> features) {
        return attempt("updateFeatureMaps", Calls.LITE_TRAINING_UPDATE_FEATURE_MAPS, features);
    }

    /**
     * Chooses what {@link #runStep} does, and with that the outputs.
     *
     * @param isTrain true to compute the loss and update the weights, false only to predict
     * @return whether that worked. A model for inference takes only false.
     */
    public boolean setTrainMode(boolean isTrain) {
        boolean isSet = attempt("setTrainMode", Calls.LITE_TRAINING_SET_TRAIN_MODE, isTrain);
        mayLackInputs |= isSet && isTrain && litePorts != null; // Eval mode needed no labels.
        return isSet;
    }

    /**
     * Tells the mode.
     *
     * @return whether the model is in train mode
     */
    public boolean getTrainMode() {
        return REFUSALS.attempt("getTrainMode", false, () -> Bridge.call(Calls.LITE_TRAINING_TRAIN_MODE, live()));
    }

    /**
     * Sets the rate of every optimiser of a training model, from the next update on. An export does not save it.
     *
     * @param learningRate 0 or more
     * @return whether that worked
     */
    public boolean setLearningRate(float learningRate) {
        return attempt("setLearningRate", Calls.LITE_TRAINING_SET_LEARNING_RATE, learningRate);
    }

    /**
     * Makes a training model sum the gradients of several steps, and update its weights once from the sum.
     *
     * @param virtualBatchMultiplier the steps for each update. With 1 or fewer, the rate and momentum are the file's.
     * @param learningRate the new rate, or a negative number for the present one over the steps
     * @param momentum the same for the momentum of batch normalisation
     * @return whether that worked
     */
    public boolean setupVirtualBatch(int virtualBatchMultiplier, float learningRate, float momentum) {
        return attempt("setupVirtualBatch", Calls.LITE_TRAINING_SET_VIRTUAL_BATCH, virtualBatchMultiplier, learningRate,
            momentum);
    }

    /** Releases the model and its own tensors. Freeing again does nothing. */
    public void free() {
        replaceWith(null);
    }

    /** The same as {@link #free}. */
    @Override
    public void close() {
        free();
    }

    /** Refuses a context that leaves no device but Ascend. */
    static void refuseAscend(MSContext context) {
        if (Arrays.equals(context.getDeviceTypes(), new int[] {DeviceType.DT_ASCEND})) {
            throw new TensorArgumentException("expected DT_CPU or DT_GPU, got only DT_ASCEND: Ascend is not supported");
        }
    }

    private static boolean isEmptyKey(char[] key) {
        return key != null && key.length == 0
            || REFUSALS.refuse("build", "expected an empty key, since decrypting a model is not supported");
    }

    /** Calls a function of this model and the arguments. If that is refused, logs the cause and returns false. */
    private boolean attempt(String method, String function, Object... arguments) {
        return REFUSALS.attempt(method, false, () -> {
            List<Object> all = new ArrayList<>(Arrays.asList(arguments));
            all.add(0, live());
            Bridge.call(function, all.toArray());
            return true;
        });
    }

    private Map<String, MSTensor> runByName(Map<String, MSTensor> inputs, Map<String, MSTensor> parameters) {
        Arguments.required(inputs, "inputs").values().forEach(Arguments::tensor);
        List<MSTensor> made = GraphMode.callInterruptibly(Calls.MODEL_RUN, live(), inputs, parameters);
        Map<String, MSTensor> outputs = new LinkedHashMap<>();
        made.forEach(output -> outputs.put(output.tensorName(), output));
        return outputs;
    }

    private MSTensor named(boolean isInput, String name) {
        return port(isInput, Bridge.<Long>call(Calls.MODEL_PLACE, live(), isInput, name).intValue());
    }

    private MSTensor port(boolean isInput, int position) {
        LitePorts own = litePorts;
        MSTensor tensor = Bridge.call(Calls.MODEL_TENSOR_AT, live(), isInput, position);
        return own == null ? tensor : own.adopt(tensor, isInput, position);
    }

    private List<MSTensor> ports(boolean areInputs) {
        LitePorts own = litePorts;
        List<MSTensor> tensors = Bridge.call(Calls.MODEL_TENSORS, live(), areInputs);
        for (int at = 0; own != null && at < tensors.size(); at++) {
            tensors.set(at, own.adopt(tensors.get(at), areInputs, at));
        }
        return tensors;
    }

    private boolean open(Object source, int modelType, MSContext context) {
        if (source == null || context == null) {
            throw new TensorArgumentException("expected a model and a context, got null");
        }
        if (modelType != ModelType.MT_ONNX) {
            checkAsLiteDoes(modelType, context);
        }
        replaceWith(Bridge.call(Calls.MODEL_BUILD, source, context.getThreadNum(), context.getDeviceTypes()));
        mayLackInputs = modelType != ModelType.MT_ONNX;
        litePorts = mayLackInputs ? new LitePorts(live(), false) : null;
        return true;
    }

    private void checkAsLiteDoes(int modelType, MSContext context) {
        if (modelType < ModelType.MT_MINDIR || modelType > ModelType.MT_MINDIR_LITE) {
            throw new TensorArgumentException("expected a model type from " + ModelType.MT_MINDIR + " to "
                + ModelType.MT_MINDIR_LITE + ", got " + modelType);
        }
        if (context.getDeviceTypes().length == 0) {
            throw new TensorArgumentException("expected a context with a device, got none: call addDeviceInfo");
        }
        refuseAscend(context);
        if (handle.get() != null) {
            throw new TensorStateException("expected a model that is yet to be built, got a built one: free it first");
        }
    }

    private void replaceWith(Handle next) {
        Handle previous = handle.getAndSet(next);
        LitePorts ports = litePorts;
        litePorts = null;
        if (ports != null) {
            ports.forEachMirror(Mirror::discard);
        }
        if (previous != null) {
            Bridge.call(Calls.MODEL_FREE, previous);
            previous.release();
        }
    }

    private Handle live() {
        Handle current = handle.get();
        if (current == null) {
            throw new TensorStateException("expected a built model, got one that was freed or never built");
        }
        return current;
    }
}
