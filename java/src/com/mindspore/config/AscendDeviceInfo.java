package com.mindspore.config;

import java.util.ArrayList;
import java.util.HashMap;

/** MindSpore Lite's settings for an Ascend card. Ascend is not supported: no {@code MSContext} takes them. */
public class AscendDeviceInfo {
    private int deviceId;
    private int rankId;
    private String provider = "";
    private String insertOpConfigPath = "";
    private String inputFormat = "";
    private String inputShape = "";
    private HashMap<Integer, ArrayList<Integer>> inputShapeMap = new HashMap<>();
    private ArrayList<Integer> dynamicBatchSize = new ArrayList<>();
    private String dynamicImageSize = "";
    private int outputType;
    private String precisionMode = "enforce_fp16";
    private String opSelectImplMode = "high_performance";
    private String fusionSwitchConfigPath = "";
    private String bufferOptimizeMode = "l2_optimize";

    /** Starts with MindSpore Lite's defaults. */
    public AscendDeviceInfo() {
    }

    /** {@return {@link DeviceType#DT_ASCEND}} */
    public int getDeviceType() {
        return DeviceType.DT_ASCEND;
    }

    /** {@return the card's number} */
    public int getDeviceID() {
        return deviceId;
    }

    /**
     * Sets the card's number.
     *
     * @param deviceId the value to keep
     */
    public void setDeviceID(int deviceId) {
        this.deviceId = deviceId;
    }

    /** {@return the card's place in its cluster} */
    public int getRankID() {
        return rankId;
    }

    /**
     * Sets the card's place in its cluster.
     *
     * @param rankId the value to keep
     */
    public void setRankID(int rankId) {
        this.rankId = rankId;
    }

    /** {@return the back end} */
    public String getProvider() {
        return provider;
    }

    /**
     * Sets the back end.
     *
     * @param provider the value to keep
     */
    public void setProvider(String provider) {
        this.provider = provider;
    }

    /** {@return the path of the preprocessing settings} */
    public String getInsertOpConfigPath() {
        return insertOpConfigPath;
    }

    /**
     * Sets the path of the preprocessing settings.
     *
     * @param insertOpConfigPath the value to keep
     */
    public void setInsertOpConfigPath(String insertOpConfigPath) {
        this.insertOpConfigPath = insertOpConfigPath;
    }

    /** {@return the inputs' layout} */
    public String getInputFormat() {
        return inputFormat;
    }

    /**
     * Sets the inputs' layout.
     *
     * @param inputFormat the value to keep
     */
    public void setInputFormat(String inputFormat) {
        this.inputFormat = inputFormat;
    }

    /** {@return the inputs' shapes, as text} */
    public String getInputShape() {
        return inputShape;
    }

    /**
     * Sets the inputs' shapes, as text.
     *
     * @param inputShape the value to keep
     */
    public void setInputShape(String inputShape) {
        this.inputShape = inputShape;
    }

    /** {@return the inputs' shapes, by position} */
    public HashMap<Integer, ArrayList<Integer>> getInputShapeMap() {
        return inputShapeMap;
    }

    /**
     * Sets the inputs' shapes, by position.
     *
     * @param inputShapeMap the value to keep
     */
    public void setInputShapeMap(HashMap<Integer, ArrayList<Integer>> inputShapeMap) {
        this.inputShapeMap = inputShapeMap;
    }

    /** {@return the allowed batch sizes} */
    public ArrayList<Integer> getDynamicBatchSize() {
        return dynamicBatchSize;
    }

    /**
     * Sets the allowed batch sizes.
     *
     * @param dynamicBatchSize the value to keep
     */
    public void setDynamicBatchSize(ArrayList<Integer> dynamicBatchSize) {
        this.dynamicBatchSize = dynamicBatchSize;
    }

    /** {@return the allowed picture sizes} */
    public String getDynamicImageSize() {
        return dynamicImageSize;
    }

    /**
     * Sets the allowed picture sizes.
     *
     * @param dynamicImageSize the value to keep
     */
    public void setDynamicImageSize(String dynamicImageSize) {
        this.dynamicImageSize = dynamicImageSize;
    }

    /** {@return the outputs' {@link DataType}} */
    public int getOutputType() {
        return outputType;
    }

    /**
     * Sets the outputs' {@link DataType}.
     *
     * @param outputType the value to keep
     */
    public void setOutputType(int outputType) {
        this.outputType = outputType;
    }

    /** {@return the precision} */
    public String getPrecisionMode() {
        return precisionMode;
    }

    /**
     * Sets the precision.
     *
     * @param precisionMode the value to keep
     */
    public void setPrecisionMode(String precisionMode) {
        this.precisionMode = precisionMode;
    }

    /** {@return how kernels are chosen} */
    public String getOpSelectImplMode() {
        return opSelectImplMode;
    }

    /**
     * Sets how kernels are chosen.
     *
     * @param opSelectImplMode the value to keep
     */
    public void setOpSelectImplMode(String opSelectImplMode) {
        this.opSelectImplMode = opSelectImplMode;
    }

    /** {@return the path of the fusion settings} */
    public String getFusionSwitchConfigPath() {
        return fusionSwitchConfigPath;
    }

    /**
     * Sets the path of the fusion settings.
     *
     * @param fusionSwitchConfigPath the value to keep
     */
    public void setFusionSwitchConfigPath(String fusionSwitchConfigPath) {
        this.fusionSwitchConfigPath = fusionSwitchConfigPath;
    }

    /** {@return how buffers are used} */
    public String getBufferOptimizeMode() {
        return bufferOptimizeMode;
    }

    /**
     * Sets how buffers are used.
     *
     * @param bufferOptimizeMode the value to keep
     */
    public void setBufferOptimizeMode(String bufferOptimizeMode) {
        this.bufferOptimizeMode = bufferOptimizeMode;
    }
}
