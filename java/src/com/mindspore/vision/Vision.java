package com.mindspore.vision;

import static java.util.stream.Collectors.toList;
import static java.util.stream.Collectors.toUnmodifiableList;

import com.mindspore.MSTensor;
import com.mindspore.internal.Bridge;
import java.awt.image.BufferedImage;
import java.awt.image.DataBufferByte;
import java.util.ArrayList;
import java.util.List;

/** The steps before and after a YOLO detector. Bad input throws {@link com.mindspore.MSTensorException}. */
public final class Vision {
    private static final int NUMBERS_IN_A_DETECTION = 6;

    private Vision() {
    }

    /** Letterboxes pictures into float32 of shape {@code [pictures, 3, 640, 640]}, on the default device. */
    public static Batch preprocess(Picture... pictures) {
        return preprocess(List.of(pictures), new PreprocessOptions());
    }

    /** Letterboxes pictures into one tensor. */
    @SuppressWarnings("unchecked")
    public static Batch preprocess(List<? extends Picture> pictures, PreprocessOptions options) {
        List<Object> result =
            Bridge.call("vision.preprocess", pictures.stream().map(Picture::fields).toArray(), options.values);
        List<List<Number>> letterboxes = (List<List<Number>>) result.get(1);
        return new Batch((MSTensor) result.get(0),
            letterboxes.stream().map(Letterbox::new).collect(toUnmodifiableList()));
    }

    /** Decodes with the default options. */
    public static List<List<Detection>> decode(MSTensor output, List<Letterbox> letterboxes) {
        return decode(output, letterboxes, new DecodeOptions());
    }

    /**
     * Returns, for each image of a YOLO output, its detections, best first. Boxes are in the pictures' own pixels, or
     * in the model's if {@code letterboxes} is null.
     */
    public static List<List<Detection>> decode(MSTensor output, List<Letterbox> letterboxes, DecodeOptions options) {
        Object[] fields = letterboxes == null ? null : letterboxes.stream().map(Letterbox::fields).toArray();
        List<double[]> images = Bridge.call("vision.decode", output, fields, options.values);
        return images.stream().map(Vision::detections).collect(toList());
    }

    /** Returns a new image that shows each detection with the number of its class and its score. */
    public static BufferedImage draw(Picture picture, List<Detection> detections) {
        return draw(picture, detections, null);
    }

    /** Returns a new image that shows each detection with the label of its class and its score. */
    public static BufferedImage draw(Picture picture, List<Detection> detections, List<String> labels) {
        List<Object> result =
            Bridge.call("vision.draw", picture.fields(), detections.stream().map(Detection::fields).toArray(), labels);
        BufferedImage image = new BufferedImage(((Long) result.get(0)).intValue(), ((Long) result.get(1)).intValue(),
            BufferedImage.TYPE_3BYTE_BGR);
        byte[] pixels = ((DataBufferByte) image.getRaster().getDataBuffer()).getData();
        System.arraycopy(result.get(2), 0, pixels, 0, pixels.length);
        return image;
    }

    private static List<Detection> detections(double[] numbers) {
        List<Detection> found = new ArrayList<>();
        for (int at = 0; at < numbers.length; at += NUMBERS_IN_A_DETECTION) {
            found.add(new Detection((float) numbers[at], (float) numbers[at + 1], (float) numbers[at + 2],
                (float) numbers[at + 3], (float) numbers[at + 4], (int) numbers[at + 5]));
        }
        return found;
    }
}
