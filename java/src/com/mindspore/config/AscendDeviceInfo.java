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

    /** Returns {@link DeviceType#DT_ASCEND}. */
    public int getDeviceType() {
        return DeviceType.DT_ASCEND;
    }

    /** Returns the card's number. */
    public int getDeviceID() {
        return deviceId;
    }

    /** Sets the card's number. */
    public void setDeviceID(int deviceId) {
        this.deviceId = deviceId;
    }

    /** Returns the card's place in its cluster. */
    public int getRankID() {
        return rankId;
    }

    /** Sets the card's place in its cluster. */
    public void setRankID(int rankId) {
        this.rankId = rankId;
    }

    /** Returns the back end. */
    public String getProvider() {
        return provider;
    }

    /** Sets the back end. */
    public void setProvider(String provider) {
        this.provider = provider;
    }

    /** Returns the path of the preprocessing settings. */
    public String getInsertOpConfigPath() {
        return insertOpConfigPath;
    }

    /** Sets the path of the preprocessing settings. */
    public void setInsertOpConfigPath(String insertOpConfigPath) {
        this.insertOpConfigPath = insertOpConfigPath;
    }

    /** Returns the inputs' layout. */
    public String getInputFormat() {
        return inputFormat;
    }

    /** Sets the inputs' layout. */
    public void setInputFormat(String inputFormat) {
        this.inputFormat = inputFormat;
    }

    /** Returns the inputs' shapes, as text. */
    public String getInputShape() {
        return inputShape;
    }

    /** Sets the inputs' shapes, as text. */
    public void setInputShape(String inputShape) {
        this.inputShape = inputShape;
    }

    /** Returns the inputs' shapes, by position. */
    public HashMap<Integer, ArrayList<Integer>> getInputShapeMap() {
        return inputShapeMap;
    }

    /** Sets the inputs' shapes, by position. */
    public void setInputShapeMap(HashMap<Integer, ArrayList<Integer>> inputShapeMap) {
        this.inputShapeMap = inputShapeMap;
    }

    /** Returns the allowed batch sizes. */
    public ArrayList<Integer> getDynamicBatchSize() {
        return dynamicBatchSize;
    }

    /** Sets the allowed batch sizes. */
    public void setDynamicBatchSize(ArrayList<Integer> dynamicBatchSize) {
        this.dynamicBatchSize = dynamicBatchSize;
    }

    /** Returns the allowed picture sizes. */
    public String getDynamicImageSize() {
        return dynamicImageSize;
    }

    /** Sets the allowed picture sizes. */
    public void setDynamicImageSize(String dynamicImageSize) {
        this.dynamicImageSize = dynamicImageSize;
    }

    /** Returns the outputs' {@link DataType}. */
    public int getOutputType() {
        return outputType;
    }

    /** Sets the outputs' {@link DataType}. */
    public void setOutputType(int outputType) {
        this.outputType = outputType;
    }

    /** Returns the precision. */
    public String getPrecisionMode() {
        return precisionMode;
    }

    /** Sets the precision. */
    public void setPrecisionMode(String precisionMode) {
        this.precisionMode = precisionMode;
    }

    /** Returns how kernels are chosen. */
    public String getOpSelectImplMode() {
        return opSelectImplMode;
    }

    /** Sets how kernels are chosen. */
    public void setOpSelectImplMode(String opSelectImplMode) {
        this.opSelectImplMode = opSelectImplMode;
    }

    /** Returns the path of the fusion settings. */
    public String getFusionSwitchConfigPath() {
        return fusionSwitchConfigPath;
    }

    /** Sets the path of the fusion settings. */
    public void setFusionSwitchConfigPath(String fusionSwitchConfigPath) {
        this.fusionSwitchConfigPath = fusionSwitchConfigPath;
    }

    /** Returns how buffers are used. */
    public String getBufferOptimizeMode() {
        return bufferOptimizeMode;
    }

    /** Sets how buffers are used. */
    public void setBufferOptimizeMode(String bufferOptimizeMode) {
        this.bufferOptimizeMode = bufferOptimizeMode;
    }
}
