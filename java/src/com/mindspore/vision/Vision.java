package com.mindspore.vision;

import static java.util.stream.Collectors.toList;
import static java.util.stream.Collectors.toUnmodifiableList;

import com.mindspore.MSTensor;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import java.awt.image.BufferedImage;
import java.awt.image.DataBufferByte;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.BiFunction;
import java.util.stream.DoubleStream;

/** The steps before and after a vision model. Bad input throws {@link com.mindspore.MSTensorException}. */
public final class Vision {
    private static final int NUMBERS_IN_A_DETECTION = 6;
    private static final int NUMBERS_IN_A_KEYPOINT = 3;

    private Vision() {
    }

    /**
     * Letterboxes pictures into float32 of shape {@code [pictures, 3, 640, 640]}, on the default device.
     *
     * @param pictures the pictures, in the order of the batch
     * @return the tensor, and where each picture lies in it
     * @throws com.mindspore.MSTensorException if a picture cannot be read, or an option is out of range
     */
    public static Batch preprocess(Picture... pictures) {
        return preprocess(List.of(pictures), new PreprocessOptions());
    }

    /**
     * Fits pictures into one tensor.
     *
     * @param pictures the pictures, in the order of the batch
     * @param options the input that the model expects
     * @return the tensor, and where each picture lies in it
     * @throws com.mindspore.MSTensorException if a picture cannot be read, or an option is out of range
     */
    @SuppressWarnings("unchecked")
    public static Batch preprocess(List<? extends Picture> pictures, PreprocessOptions options) {
        List<Object> result =
            Bridge.call(Calls.VISION_PREPROCESS, pictures.stream().map(Picture::fields).toArray(), options.values);
        List<List<Object>> letterboxes = (List<List<Object>>) result.get(1);
        return new Batch((MSTensor) result.get(0),
            letterboxes.stream().map(Letterbox::new).collect(toUnmodifiableList()));
    }

    /**
     * Decodes with the default options.
     *
     * @param output the model's output
     * @param letterboxes one for each image, or null to get boxes in the model's units
     * @return for each image, its detections, best first
     * @throws com.mindspore.MSTensorException if the output does not fit the head, or leaves it open
     */
    public static List<List<Detection>> decode(MSTensor output, List<Letterbox> letterboxes) {
        return decode(output, letterboxes, new DecodeOptions());
    }

    /**
     * Returns, for each image of a detector's output, its detections, best first. Boxes are in the pictures' own
     * pixels, or in the model's if {@code letterboxes} is null.
     *
     * @param output the model's output
     * @param letterboxes one for each image, or null to get boxes in the model's units
     * @param options the head, and which boxes to keep
     * @return for each image, its detections, best first
     * @throws com.mindspore.MSTensorException if the output does not fit the head, or leaves it open
     */
    public static List<List<Detection>> decode(MSTensor output, List<Letterbox> letterboxes, DecodeOptions options) {
        return decode(Collections.singletonList(output), letterboxes, options);
    }

    /**
     * Decodes all the outputs of a model with the default options. The head follows from the letterboxes' recipe.
     *
     * @param outputs what {@link com.mindspore.Model#run} gave, such as DETR's logits and boxes
     * @param letterboxes one for each image, or null to get boxes in the model's units
     * @return for each image, its detections, best first
     * @throws com.mindspore.MSTensorException if the outputs do not fit the head, or leave it open
     */
    public static List<List<Detection>> decode(List<MSTensor> outputs, List<Letterbox> letterboxes) {
        return decode(outputs, letterboxes, new DecodeOptions());
    }

    /**
     * Decodes all the outputs of a model.
     *
     * @param outputs what {@link com.mindspore.Model#run} gave, such as DETR's logits and boxes
     * @param letterboxes one for each image, or null to get boxes in the model's units
     * @param options the head, and which boxes to keep
     * @return for each image, its detections, best first
     * @throws com.mindspore.MSTensorException if the outputs do not fit the head, or leave it open
     */
    public static List<List<Detection>> decode(List<MSTensor> outputs, List<Letterbox> letterboxes,
        DecodeOptions options) {
        List<double[]> images =
            Bridge.call(Calls.VISION_DECODE, outputs.toArray(), fields(letterboxes), options.withoutKeypoints());
        return images.stream().map(Vision::detections).collect(toList());
    }

    /**
     * Decodes poses of 17 keypoints with the default options.
     *
     * @param output the model's output
     * @param letterboxes one for each image, or null to get boxes in the model's units
     * @return for each image, its poses, best first
     * @throws com.mindspore.MSTensorException if the output does not fit the head and the keypoints
     */
    public static List<List<Pose>> decodePoses(MSTensor output, List<Letterbox> letterboxes) {
        return decodePoses(output, letterboxes, new DecodeOptions());
    }

    /**
     * Does for a pose model what {@link #decode} does for a detector.
     *
     * @param output the model's output
     * @param letterboxes one for each image, or null to get boxes in the model's units
     * @param options the head, and which boxes to keep
     * @return for each image, its poses, best first
     * @throws com.mindspore.MSTensorException if the output does not fit the head and the keypoints
     */
    public static List<List<Pose>> decodePoses(MSTensor output, List<Letterbox> letterboxes, DecodeOptions options) {
        return withExtras(Bridge.call(Calls.VISION_DECODE_POSES, output, fields(letterboxes), options.values),
            (detection, numbers) -> new Pose(detection, keypoints((double[]) numbers)));
    }

    /**
     * Decodes masks with the default options.
     *
     * @param output the model's output
     * @param prototypes the model's second output, which has the mask prototypes
     * @param letterboxes one for each image, or null to get boxes in the model's units
     * @return for each image, its segments, best first
     * @throws com.mindspore.MSTensorException if the outputs do not fit the head or each other
     */
    public static List<List<Segment>> decodeMasks(MSTensor output, MSTensor prototypes, List<Letterbox> letterboxes) {
        return decodeMasks(output, prototypes, letterboxes, new DecodeOptions());
    }

    /**
     * Does for the two outputs of a segmentation model what {@link #decode} does for a detector.
     *
     * @param output the model's output
     * @param prototypes the model's second output, which has the mask prototypes
     * @param letterboxes one for each image, or null to get boxes in the model's units
     * @param options the head, and which boxes to keep
     * @return for each image, its segments, best first
     * @throws com.mindspore.MSTensorException if the outputs do not fit the head or each other
     */
    public static List<List<Segment>> decodeMasks(MSTensor output, MSTensor prototypes, List<Letterbox> letterboxes,
        DecodeOptions options) {
        return withExtras(
            Bridge.call(Calls.VISION_DECODE_MASKS, output, prototypes, fields(letterboxes), options.withoutKeypoints()),
            (detection, part) -> new Segment(detection, (int[]) ((List<?>) part).get(0),
                (byte[]) ((List<?>) part).get(1)));
    }

    /**
     * {@return the indices of the boxes that no better survivor overlaps by more than {@code iou}, best first} {@code
     * boxes} has a row of x1, y1, x2, y2 for each score. Unless {@code classIds} is null, only boxes of one class are
     * rivals.
     *
     * @param boxes the corners, of shape (boxes, 4)
     * @param scores one score for each box
     * @param classIds one class for each box, or null
     * @param iou the intersection over union above which the worse box is dropped
     */
    public static int[] nms(MSTensor boxes, MSTensor scores, MSTensor classIds, double iou) {
        return Bridge.call(Calls.VISION_NMS, boxes, scores, classIds, iou);
    }

    /**
     * {@return the detections that no better survivor of their class overlaps by more than {@code iou}, best first}
     *
     * @param <T> the kind of detection
     * @param detections the objects that were found
     * @param iou the intersection over union above which the worse box is dropped
     */
    public static <T extends Detection> List<T> nms(List<T> detections, double iou) {
        List<T> all = List.copyOf(detections);
        double[] boxes =
            all.stream().flatMapToDouble(each -> DoubleStream.of(each.x1(), each.y1(), each.x2(), each.y2())).toArray();
        int[] kept = Bridge.call(Calls.VISION_NMS, boxes, all.stream().mapToDouble(Detection::score).toArray(),
            all.stream().mapToInt(Detection::classId).toArray(), iou);
        return Arrays.stream(kept).mapToObj(all::get).collect(toList());
    }

    /**
     * {@return a new image that shows each detection with the number of its class and its score}
     *
     * @param picture the picture to draw on
     * @param detections the objects that were found
     * @throws com.mindspore.MSTensorException if the picture cannot be read
     */
    public static BufferedImage draw(Picture picture, List<? extends Detection> detections) {
        return draw(picture, detections, null);
    }

    /**
     * {@return a new image that shows each detection with its label and score, and its keypoints or mask}
     *
     * @param picture the picture to draw on
     * @param detections the objects that were found
     * @param labels the name of each class, or null
     * @throws com.mindspore.MSTensorException if the picture cannot be read
     */
    public static BufferedImage draw(Picture picture, List<? extends Detection> detections, List<String> labels) {
        Object[] found = detections.stream().map(Detection::fields).toArray();
        List<Object> result = Bridge.call(Calls.VISION_DRAW, picture.fields(), found, labels);
        BufferedImage image = new BufferedImage(((Long) result.get(0)).intValue(), ((Long) result.get(1)).intValue(),
            BufferedImage.TYPE_3BYTE_BGR);
        byte[] pixels = ((DataBufferByte) image.getRaster().getDataBuffer()).getData();
        System.arraycopy(result.get(2), 0, pixels, 0, pixels.length);
        return image;
    }

    private static Object[] fields(List<Letterbox> letterboxes) {
        return letterboxes == null ? null : letterboxes.stream().map(Letterbox::fields).toArray();
    }

    /** An image comes as its detections' numbers, and then what each has besides. */
    private static <T> List<List<T>> withExtras(List<List<Object>> images, BiFunction<Detection, Object, T> join) {
        List<List<T>> all = new ArrayList<>();
        for (List<Object> image : images) {
            List<T> found = new ArrayList<>();
            for (Detection detection : detections((double[]) image.get(0))) {
                found.add(join.apply(detection, image.get(1 + found.size())));
            }
            all.add(found);
        }
        return all;
    }

    private static List<Keypoint> keypoints(double[] numbers) {
        List<Keypoint> points = new ArrayList<>();
        for (int at = 0; at < numbers.length; at += NUMBERS_IN_A_KEYPOINT) {
            points.add(new Keypoint((float) numbers[at], (float) numbers[at + 1], (float) numbers[at + 2]));
        }
        return points;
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
