package com.mindspore;

import com.mindspore.config.DeviceType;
import com.mindspore.config.MSContext;
import com.mindspore.config.ModelType;
import com.mindspore.config.TrainCfg;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Refusals;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;

/**
 * A {@code .ms}, {@code .mindir} or ONNX model on ONNX Runtime. The file's bytes tell its format.
 *
 * <p>The methods that MindSpore Lite has never throw for bad input: they log the cause and answer false, null or an
 * empty list. All the others throw {@link MSTensorException}.
 *
 * <p>The tensors that the getters give are handles on the model's own. They follow each {@link #resize} and
 * {@link #predict}, and freeing one leaves the model whole.
 */
public class Model implements AutoCloseable {
    private static final Refusals REFUSALS = new Refusals(Model.class);

    private final AtomicReference<Handle> handle = new AtomicReference<>();
    private volatile boolean mayLackInputs;

    /** Makes a model that is yet to be built. */
    public Model() {
    }

    /** Makes a model that is yet to be built. The address of one of MindSpore Lite's native models is of no use. */
    public Model(long modelPtr) {
    }

    /** Opens a model file, to run on the CPU with as many threads as ONNX Runtime sees fit. */
    public static Model load(Path path) {
        return load(path, new ModelOptions());
    }

    /** Opens a model file, which may lie in a jar or any other file system. */
    public static Model load(Path path, ModelOptions options) {
        Model model = new Model();
        model.replaceWith(Bridge.call(Calls.MODEL_LOAD, sourceOf(path), Arguments.required(options, "options").values));
        return model;
    }

    /**
     * Opens a file, and returns whether that worked. Any {@link ModelType} opens any format. As in MindSpore Lite, the
     * context needs a device, a model is built only once, and its inputs must be filled before {@link #predict}.
     * {@link ModelType#MT_ONNX} waives all three.
     */
    public boolean build(String modelPath, int modelType, MSContext context) {
        return REFUSALS.attempt("build", false, () -> open(modelPath, modelType, context));
    }

    /** Builds from all the bytes of a buffer, which is not needed afterwards. Returns whether that worked. */
    public boolean build(MappedByteBuffer buffer, int modelType, MSContext context) {
        return REFUSALS.attempt("build", false,
            () -> open(buffer == null ? null : ((ByteBuffer) buffer).duplicate().clear(), modelType, context));
    }

    /** Builds from a graph. Training is not supported, so a configuration that was initialised gives false. */
    public boolean build(Graph graph, MSContext context, TrainCfg cfg) {
        if (cfg != null && cfg.getTrainCfgPtr() != 0) {
            return refuseTraining("build");
        }
        return REFUSALS.attempt("build", false,
            () -> open(Arguments.required(graph, "a graph").live(), ModelType.MT_MINDIR, context));
    }

    /** Builds from a file if the key is empty. Decryption is not supported, so any other key gives false. */
    public boolean build(String modelPath, int modelType, MSContext context, char[] decKey, String decMode,
        String cryptoLibPath) {
        return isEmptyKey(decKey) && build(modelPath, modelType, context);
    }

    /** Builds from a buffer if the key is empty. Decryption is not supported, so any other key gives false. */
    public boolean build(MappedByteBuffer buffer, int modelType, MSContext context, char[] decKey, String decMode,
        String cryptoLibPath) {
        return isEmptyKey(decKey) && build(buffer, modelType, context);
    }

    /** Computes the model's outputs from its inputs. Returns whether that worked. */
    public boolean predict() {
        return REFUSALS.attempt("predict", false, () -> {
            if (mayLackInputs) {
                Bridge.call(Calls.MODEL_CHECK_FILLED, live());
                mayLackInputs = false;
            }
            return Bridge.call(Calls.MODEL_PREDICT, live()) == null;
        });
    }

    /** The same as {@link #predict}. */
    public boolean runStep() {
        return predict();
    }

    /**
     * Computes new tensors from the caller's, and leaves the model's own alone. Any shape that the model allows will
     * do, and several threads may run at once.
     *
     * @param inputs in the order of the model's inputs, or in any order if each has its input's name
     */
    public List<MSTensor> run(MSTensor... inputs) {
        return Bridge.call(Calls.MODEL_RUN, live(), inputs);
    }

    /** Runs on tensors by the names of the inputs, and returns new ones by the names of the outputs, in their order. */
    public Map<String, MSTensor> run(Map<String, MSTensor> inputs) {
        Arguments.required(inputs, "inputs").values().forEach(Arguments::tensor);
        Map<String, MSTensor> outputs = new LinkedHashMap<>();
        for (MSTensor output : Bridge.<List<MSTensor>>call(Calls.MODEL_RUN, live(), inputs)) {
            outputs.put(output.tensorName(), output);
        }
        return outputs;
    }

    /**
     * Gives some inputs new shapes, all or none, and returns whether that worked. ONNX allows what it declares as
     * dynamic, and the other formats whatever their graph can take. A dynamic dimension starts as 1.
     */
    public boolean resize(List<MSTensor> inputs, int[][] dims) {
        return REFUSALS.attempt("resize", false, () -> Bridge.call(Calls.MODEL_RESIZE, live(), inputs, dims) == null);
    }

    /** Returns new handles on the inputs. */
    public List<MSTensor> getInputs() {
        return REFUSALS.attempt("getInputs", new ArrayList<>(), () -> Bridge.call(Calls.MODEL_TENSORS, live(), true));
    }

    /** Returns new handles on the outputs. */
    public List<MSTensor> getOutputs() {
        return REFUSALS.attempt("getOutputs", new ArrayList<>(), () -> Bridge.call(Calls.MODEL_TENSORS, live(), false));
    }

    /** Returns a new handle on an input, or null if none has this name. */
    public MSTensor getInputByTensorName(String tensorName) {
        return REFUSALS.attempt("getInputByTensorName", null,
            () -> Bridge.call(Calls.MODEL_NAMED, live(), true, tensorName));
    }

    /** Returns a new handle on an output, or null if none has this name. */
    public MSTensor getOutputByTensorName(String tensorName) {
        return REFUSALS.attempt("getOutputByTensorName", null,
            () -> Bridge.call(Calls.MODEL_NAMED, live(), false, tensorName));
    }

    /** Returns new handles on those of the outputs that a node gives, or null for a null name. */
    public List<MSTensor> getOutputsByNodeName(String nodeName) {
        return REFUSALS.attempt("getOutputsByNodeName", nodeName == null ? null : new ArrayList<>(),
            () -> Bridge.call(Calls.MODEL_OUTPUTS_OF_NODE, live(), Arguments.required(nodeName, "a name")));
    }

    /** Returns the names of the outputs, in their order. */
    public List<String> getOutputTensorNames() {
        return REFUSALS.attempt("getOutputTensorNames", new ArrayList<>(),
            () -> Bridge.call(Calls.MODEL_OUTPUT_NAMES, live()));
    }

    /** Returns each input's shape as the file declares it, in order and by name, with -1 for a dynamic dimension. */
    public Map<String, int[]> getInputShapes() {
        return Bridge.call(Calls.MODEL_SHAPES, live(), true);
    }

    /** Returns each output's shape as the file declares it, in order and by name, with -1 for a dynamic dimension. */
    public Map<String, int[]> getOutputShapes() {
        return Bridge.call(Calls.MODEL_SHAPES, live(), false);
    }

    /** Returns the keys and values that the model's exporter stored. */
    public Map<String, String> getMetadata() {
        return Bridge.call(Calls.MODEL_METADATA, live());
    }

    /** Returns ONNX Runtime's providers that the model really has. An op runs on the first one that can run it. */
    public List<String> getProviders() {
        return Bridge.call(Calls.MODEL_PROVIDERS, live());
    }

    /** Returns whether the file can be read. Its settings are for MindSpore Lite's own runtime, and are ignored. */
    public boolean loadConfig(String configPath) {
        if (configPath == null || !new File(configPath).isFile()) {
            return REFUSALS.refuse("loadConfig", "expected the path of a file, got " + configPath);
        }
        REFUSALS.ignore("loadConfig", configPath);
        return true;
    }

    /** Returns false for null. The settings are for MindSpore Lite's own runtime, and are ignored. */
    public boolean updateConfig(String section, HashMap<String, String> config) {
        if (section == null || config == null) {
            return REFUSALS.refuse("updateConfig", "expected a section and its settings, got null");
        }
        REFUSALS.ignore("updateConfig", "[" + section + "] " + config.keySet());
        return true;
    }

    /** Returns false, since training is not supported. */
    public boolean export(String fileName, int quantizationType, boolean isOnlyExportInfer,
        List<String> outputTensorNames) {
        return refuseTraining("export");
    }

    /** Returns false, since training is not supported. */
    public boolean exportWeightsCollaborateWithMicro(String weightFile, boolean isInference, boolean enableFp16,
        List<String> changeableWeightsName) {
        return refuseTraining("exportWeightsCollaborateWithMicro");
    }

    /** Returns an empty list, since training is not supported. */
    public List<MSTensor> getFeatureMaps() {
        refuseTraining("getFeatureMaps");
        return new ArrayList<>();
    }

    /** Returns false, since training is not supported. */
    public boolean updateFeatureMaps(List<MSTensor> features) {
        return refuseTraining("updateFeatureMaps");
    }

    /** Returns whether the model is built and inference is asked for, since training is not supported. */
    public boolean setTrainMode(boolean isTrain) {
        return isTrain ? refuseTraining("setTrainMode") : REFUSALS.attempt("setTrainMode", false, () -> live() != null);
    }

    /** Returns false: a model is always in inference mode. */
    public boolean getTrainMode() {
        return false;
    }

    /** Returns false, since training is not supported. */
    public boolean setLearningRate(float learningRate) {
        return refuseTraining("setLearningRate");
    }

    /** Returns false, since training is not supported. */
    public boolean setupVirtualBatch(int virtualBatchMultiplier, float learningRate, float momentum) {
        return refuseTraining("setupVirtualBatch");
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
            throw new MSTensorException("expected DT_CPU or DT_GPU, got only DT_ASCEND: Ascend is not supported");
        }
    }

    /** Returns a path that Python can open, or else the file's bytes. */
    private static Object sourceOf(Path path) {
        if (Arguments.required(path, "a path").getFileSystem() == FileSystems.getDefault()) {
            return path.toString();
        }
        try {
            return Files.readAllBytes(path);
        } catch (IOException e) {
            throw new MSTensorException("expected a model in " + path.toUri() + ", got: " + e);
        }
    }

    private static boolean isEmptyKey(char[] key) {
        return key != null && key.length == 0
            || REFUSALS.refuse("build", "expected an empty key, since decrypting a model is not supported");
    }

    private static boolean refuseTraining(String method) {
        return REFUSALS.refuse(method, "training from a model file is not supported");
    }

    private boolean open(Object source, int modelType, MSContext context) {
        if (source == null || context == null) {
            throw new MSTensorException("expected a model and a context, got null");
        }
        if (modelType != ModelType.MT_ONNX) {
            checkAsLiteDoes(modelType, context);
        }
        replaceWith(Bridge.call(Calls.MODEL_BUILD, source, context.getThreadNum(), context.getDeviceTypes()));
        mayLackInputs = modelType != ModelType.MT_ONNX;
        return true;
    }

    private void checkAsLiteDoes(int modelType, MSContext context) {
        if (modelType < ModelType.MT_MINDIR || modelType > ModelType.MT_MINDIR_LITE) {
            throw new MSTensorException("expected a model type from " + ModelType.MT_MINDIR + " to "
                + ModelType.MT_MINDIR_LITE + ", got " + modelType);
        }
        if (context.getDeviceTypes().length == 0) {
            throw new MSTensorException("expected a context with a device, got none: call addDeviceInfo");
        }
        refuseAscend(context);
        if (handle.get() != null) {
            throw new MSTensorException("expected a model that is yet to be built, got a built one: free it first");
        }
    }

    private void replaceWith(Handle next) {
        Handle previous = handle.getAndSet(next);
        if (previous != null) {
            Bridge.call(Calls.MODEL_FREE, previous);
            previous.release();
        }
    }

    private Handle live() {
        Handle current = handle.get();
        if (current == null) {
            throw new MSTensorException("expected a built model, got one that was freed or never built");
        }
        return current;
    }
}
