package com.mindspore.vision;

import static com.mindspore.Fixtures.DEVICE;
import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.stat;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import com.mindspore.Device;
import com.mindspore.ElementType;
import com.mindspore.Format;
import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.config.DataType;
import com.mindspore.internal.Bridge;
import com.mindspore.vision.Picture.Channels;
import java.awt.Transparency;
import java.awt.color.ColorSpace;
import java.awt.image.BufferedImage;
import java.awt.image.ColorModel;
import java.awt.image.ComponentColorModel;
import java.awt.image.DataBuffer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class VisionTest {
    private static final String SHAPES = "tests.vision.shapes:";
    private static final int BLACK = 0xff000000;

    /** Returns the RGB bytes of a picture at its own size. */
    private static byte[] bytesOf(Picture picture, int width, int height) {
        PreprocessOptions options =
            new PreprocessOptions().size(height, width).layout(Format.NHWC).dataType(ElementType.UINT8);
        try (Batch batch = Vision.preprocess(List.of(picture), options)) {
            assertEquals(Format.NHWC, batch.tensor().getFormat());
            return batch.tensor().getByteData();
        }
    }

    private static void assertReadsAsGetRgb(BufferedImage image) {
        int width = image.getWidth();
        ByteBuffer expected = ByteBuffer.allocate(3 * width * image.getHeight());
        for (int pixel : image.getRGB(0, 0, width, image.getHeight(), null, 0, width)) {
            expected.put((byte) (pixel >> 16)).put((byte) (pixel >> 8)).put((byte) pixel);
        }
        assertArrayEquals(expected.array(), bytesOf(Picture.of(image), width, image.getHeight()));
    }

    @ParameterizedTest
    @ValueSource(strings = {"detector.onnx", "detector-v5.onnx"})
    void findsTheShapesWhereTheyWereDrawn(String name, @TempDir Path folder) throws IOException {
        Bridge.call(SHAPES + "write_samples", folder.toString());
        Path file = folder.resolve("street.jpg");
        for (Picture picture : List.of(Picture.of(file), Picture.of(ImageIO.read(file.toFile())))) {
            long dispatches = stat("gpu_dispatches");
            try (Model model = Model.load(folder.resolve(name)); Batch batch = Vision.preprocess(picture)) {
                List<Detection> found = Vision.decode(model.run(batch.tensor()).get(0), batch.letterboxes()).get(0);
                Bridge.call(SHAPES + "assert_rows_are_the_shapes", found.stream()
                    .map(each -> List.<Object>of(each.classId(), each.x1(), each.y1(), each.x2(), each.y2()))
                    .toArray());
            }
            assertEquals(DEVICE.equals("gpu"), stat("gpu_dispatches") > dispatches);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {BufferedImage.TYPE_INT_RGB, BufferedImage.TYPE_INT_ARGB, BufferedImage.TYPE_INT_ARGB_PRE,
        BufferedImage.TYPE_INT_BGR, BufferedImage.TYPE_3BYTE_BGR, BufferedImage.TYPE_4BYTE_ABGR,
        BufferedImage.TYPE_USHORT_565_RGB, BufferedImage.TYPE_BYTE_BINARY, BufferedImage.TYPE_BYTE_INDEXED})
    void imagesAndSubimagesOfEveryColourType(int type) {
        BufferedImage image = new BufferedImage(13, 9, type);
        image.setRGB(0, 0, 13, 9, new Random(type).ints(13 * 9).toArray(), 0, 13);
        assertReadsAsGetRgb(image);
        assertReadsAsGetRgb(image.getSubimage(2, 3, 7, 5));
    }

    @ParameterizedTest
    @ValueSource(ints = {BufferedImage.TYPE_BYTE_GRAY, BufferedImage.TYPE_USHORT_GRAY})
    void greyKeepsItsLevel(int type) {
        BufferedImage image = new BufferedImage(1, 1, type);
        image.getRaster().setSample(0, 0, 0, type == BufferedImage.TYPE_BYTE_GRAY ? 50 : 50 * 257);
        assertArrayEquals(new byte[] {50, 50, 50}, bytesOf(Picture.of(image), 1, 1));
    }

    @Test
    void buffersAreReadFromTheirPosition() {
        ByteBuffer buffer = ByteBuffer.wrap(new byte[] {0, 1, 2, 3, 4, 5, 6, 7, 8}).position(1);
        assertArrayEquals(new byte[] {1, 2, 3, 4, 5, 6}, bytesOf(Picture.of(buffer, 1, 2, Channels.RGB), 1, 2));
        assertArrayEquals(new byte[] {3, 2, 1, 8, 7, 6}, bytesOf(Picture.of(buffer, 1, 2, Channels.BGR, 5), 1, 2));
        assertArrayEquals(new byte[] {1, 2, 3, 5, 6, 7}, bytesOf(Picture.of(buffer, 2, 1, Channels.RGBA), 2, 1));
        assertArrayEquals(new byte[] {1, 1, 1, 2, 2, 2}, bytesOf(Picture.of(buffer, 2, 1, Channels.GREY), 2, 1));
        assertEquals(1, buffer.position());
    }

    @Test
    void nv12WithStrides() {
        ByteBuffer frame = ByteBuffer.allocateDirect(16);
        frame.put(new byte[] {81, 81, 0, 0, 81, 81, 0, 0, 0, 0, 0, 0, 90, (byte) 240}).clear();
        assertArrayEquals(new byte[] {(byte) 254, 0, 0}, bytesOf(new Nv12Frame(frame, 2, 2, 4, 3), 1, 1));
    }

    @Test
    void aBatchHasALetterboxForEachPicture() {
        Batch batch = Vision.preprocess(Picture.of(new BufferedImage(1920, 1080, BufferedImage.TYPE_3BYTE_BGR)),
            Picture.of(new BufferedImage(10, 20, BufferedImage.TYPE_INT_RGB)));
        assertArrayEquals(new int[] {2, 3, 640, 640}, batch.tensor().getShape());
        assertEquals(140, batch.letterboxes().get(0).top());
        assertEquals(160, batch.letterboxes().get(1).left());
        assertEquals(32, batch.letterboxes().get(1).scale());
    }

    @Test
    void decodeFollowsItsOptions() {
        MSTensor output = MSTensor.createTensor("output",
            new float[][][] {{{4, 4, 8, 8, 1, 0.75f}, {4, 2, 8, 4, 1, 0.5f}}});
        Detection best = new Detection(0, 0, 8, 8, 0.75f, 0);
        assertEquals(List.of(List.of(best)), Vision.decode(output, null));
        assertEquals(2, Vision.decode(output, null, new DecodeOptions().iou(0.5)).get(0).size());
        assertEquals(1, Vision.decode(output, null, new DecodeOptions().iou(0.5).maxDetections(1)).get(0).size());
        assertEquals(List.of(List.of()), Vision.decode(output, null, new DecodeOptions().confidence(0.75)));
        assertRefused(() -> Vision.decode(output, null, new DecodeOptions().head("v8")), "4 + classes", "(1, 2, 6)");
    }

    @Test
    void drawOutlinesACopy() {
        BufferedImage image = new BufferedImage(120, 80, BufferedImage.TYPE_INT_RGB);
        image.setRGB(50, 50, 0x102030);
        List<Detection> found = List.of(new Detection(30, 40, 90, 70, 0.5f, 0));
        BufferedImage drawn = Vision.draw(Picture.of(image), found, List.of("cat"));
        assertEquals(image.getRGB(50, 50), drawn.getRGB(50, 50));
        assertNotEquals(image.getRGB(90, 60), drawn.getRGB(90, 60));
    }

    private static byte[] png(int rgb) throws IOException {
        BufferedImage image = new BufferedImage(1, 1, BufferedImage.TYPE_INT_RGB);
        image.setRGB(0, 0, rgb);
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        ImageIO.write(image, "png", out);
        return out.toByteArray();
    }

    @Test
    void aPictureKnowsItsSize(@TempDir Path folder) throws IOException {
        BufferedImage image = new BufferedImage(6, 4, BufferedImage.TYPE_3BYTE_BGR);
        Path file = folder.resolve("picture.jpg");
        ImageIO.write(image, "jpg", file.toFile());
        for (Picture picture : List.of(Picture.of(image), Picture.of(file), Picture.of(Files.readAllBytes(file)),
            Picture.of(MSTensor.createTensor("", DataType.kNumberTypeUInt8, new int[] {4, 6, 3},
                ByteBuffer.allocateDirect(72))), new Nv12Frame(ByteBuffer.allocate(36), 6, 4))) {
            assertEquals(List.of(6, 4), List.of(picture.width(), picture.height()));
        }
        assertRefused(() -> Picture.of(new byte[5]).width(), "other data in 5 bytes");
    }

    @Test
    void theRecipeSetsTheSizeAndTheHead() {
        Picture picture = Picture.of(new BufferedImage(200, 100, BufferedImage.TYPE_3BYTE_BGR));
        try (Batch batch = Vision.preprocess(List.of(picture), new PreprocessOptions().recipe("detr").size(32))) {
            assertArrayEquals(new int[] {1, 3, 32, 64}, batch.tensor().getShape());
            MSTensor logits = MSTensor.createTensor("logits", new float[][][] {{{-99, -99, 9}, {-99, 99, 0}}});
            MSTensor boxes = MSTensor.createTensor("pred_boxes",
                new float[][][] {{{0, 0, 1, 1}, {0.5f, 0.5f, 0.5f, 0.25f}}});
            assertEquals(List.of(List.of(new Detection(50, 37.5f, 150, 62.5f, 1, 1))),
                Vision.decode(List.of(logits, boxes), batch.letterboxes()));
        }
    }

    @Test
    void anUploadIsAPicture() throws IOException {
        assertArrayEquals(new byte[] {1, 2, 3}, bytesOf(Picture.of(png(0x010203)), 1, 1));
        assertRefused(() -> Vision.preprocess(Picture.of(new byte[5])), "other data in 5 bytes");
    }

    @Test
    void aPathInAJarIsNotTheFileOfThatNameOnDisk(@TempDir Path folder) throws IOException {
        Path onDisk = Files.write(folder.resolve("a.png"), png(0x090909));
        Picture picture;
        try (FileSystem jar = FileSystems.newFileSystem(URI.create("jar:" + folder.resolve("a.jar").toUri()),
            Map.of("create", "true"))) {
            Path inside = Files.createDirectories(jar.getPath(folder.toString())).resolve("a.png");
            assertEquals(onDisk.toUri().getPath(), inside.toString());
            picture = Picture.of(inside);
            assertRefused(() -> Vision.preprocess(picture), "a.png", "NoSuchFile");
            Files.write(inside, png(0x010203));
            assertArrayEquals(new byte[] {1, 2, 3}, bytesOf(picture, 1, 1));
        }
        assertRefused(() -> Vision.preprocess(picture), "a.png", "Closed");
    }

    @Test
    void aTensorIsAPicture() {
        MSTensor pixels = MSTensor.createTensor("pixels", DataType.kNumberTypeUInt8, new int[] {1, 1, 3},
            ByteBuffer.allocateDirect(3).put(new byte[] {1, 2, 3}).flip());
        assertArrayEquals(new byte[] {1, 2, 3}, bytesOf(Picture.of(pixels), 1, 1));
        assertArrayEquals(new byte[] {3, 2, 1}, bytesOf(Picture.of(pixels, Channels.BGR), 1, 1));
        assertRefused(() -> Vision.preprocess(Picture.of(pixels, Channels.BGRA)), "4 channels", "(1, 1, 3)");
    }

    @Test
    void greyOf32BitsKeepsItsLevel() {
        ColorModel grey = new ComponentColorModel(ColorSpace.getInstance(ColorSpace.CS_GRAY), false, false,
            Transparency.OPAQUE, DataBuffer.TYPE_INT);
        BufferedImage image = new BufferedImage(grey, grey.createCompatibleWritableRaster(2, 1), false, null);
        image.getRaster().setSample(1, 0, 0, 50);
        assertArrayEquals(new byte[] {0, 0, 0, 50, 50, 50}, bytesOf(Picture.of(image), 2, 1));
    }

    @Test
    void nv12InBt709() {
        ByteBuffer blue = ByteBuffer.wrap(new byte[] {32, 32, 32, 32, (byte) 240, 118});
        assertArrayEquals(new byte[] {1, 0, (byte) 255},
            bytesOf(new Nv12Frame(blue, 2, 2, 2, 2, "bt709", false), 1, 1));
        ByteBuffer grey = ByteBuffer.wrap(new byte[] {16, 16, 16, 16, (byte) 128, (byte) 128});
        assertArrayEquals(new byte[] {16, 16, 16}, bytesOf(new Nv12Frame(grey, 2, 2, 2, 2, "bt709", true), 1, 1));
    }

    @Test
    void theImageNetRecipeIsPillows() {
        byte[] rgb = new byte[90 * 61 * 3];
        new Random(0).nextBytes(rgb);
        PreprocessOptions options = new PreprocessOptions().size(32).fit("crop").cropRatio(0.875)
            .interpolation("bicubic").antialias(true).mean(0.485, 0.456, 0.406).std(0.229, 0.224, 0.225);
        Batch batch = Vision.preprocess(List.of(Picture.of(ByteBuffer.wrap(rgb), 90, 61, Channels.RGB)), options);
        float[] expected = Bridge.call("tests.vision.recipes:imagenet_input_of_bytes", rgb, 61, 90, 32);
        assertArrayEquals(expected, batch.tensor().getFloatData(), 2 / 255f / 0.224f);
        assertEquals(-2, batch.letterboxes().get(0).top());
    }

    @Test
    void paddingAndStretching() {
        List<Picture> wide = List.of(Picture.of(ByteBuffer.allocate(2), 2, 1, Channels.GREY));
        Batch padded =
            Vision.preprocess(wide, new PreprocessOptions().size(2).padValue(255, 0, 255).device(Device.GPU));
        assertEquals(Device.GPU, padded.tensor().deviceKind());
        assertArrayEquals(new float[] {0, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1}, padded.tensor().getFloatData(), 1e-6f);
        List<Letterbox> stretched =
            Vision.preprocess(wide, new PreprocessOptions().size(8).fit("stretch")).letterboxes();
        MSTensor output = MSTensor.createTensor("output", new float[][][] {{{0, 0, 4, 4, 0.5f, 17}}});
        assertEquals(List.of(List.of(new Detection(0, 0, 1, 0.5f, 0.5f, 17))), Vision.decode(output, stretched));
        assertRefused(() -> Vision.decode(output, stretched, new DecodeOptions().classes(17)), "0 to 16", "got 17");
    }

    @Test
    void posesAreDecodedAndDrawn() {
        MSTensor output =
            MSTensor.createTensor("output", new float[][][] {{{10, 20, 90, 70, 0.5f, 3, 30, 40, 1, 60, 50, 0}}});
        List<Pose> found = Vision.decodePoses(output, null, new DecodeOptions().head("end2end").keypoints(2)).get(0);
        assertEquals(List.of(new Pose(new Detection(10, 20, 90, 70, 0.5f, 3),
            List.of(new Keypoint(30, 40, 1), new Keypoint(60, 50, 0)))), found);
        BufferedImage drawn = Vision.draw(Picture.of(new BufferedImage(120, 80, BufferedImage.TYPE_INT_RGB)), found);
        assertNotEquals(BLACK, drawn.getRGB(30, 40));
        assertEquals(BLACK, drawn.getRGB(60, 50));
        assertRefused(() -> Vision.decodePoses(output, null), "keypoints=");
    }

    @Test
    void masksAreDecodedAndDrawn() {
        Picture picture = Picture.of(new BufferedImage(160, 80, BufferedImage.TYPE_INT_RGB));
        List<Letterbox> where = Vision.preprocess(List.of(picture), new PreprocessOptions().size(16)).letterboxes();
        float[] leftHalf = {1, 1, -1, -1};
        MSTensor prototypes =
            MSTensor.createTensor("prototypes", new float[][][][] {{{leftHalf, leftHalf, leftHalf, leftHalf}}});
        MSTensor output = MSTensor.createTensor("output",
            new float[][][] {{{2, 6, 14, 11, 0.75f, 3, 1}, {2, 0, 14, 3, 0.5f, 3, 1}}});
        List<Segment> found = Vision.decodeMasks(output, prototypes, where).get(0);
        BufferedImage mask = found.get(0).mask();
        for (int y = 0; y < 80; y++) {
            for (int x = 0; x < 160; x++) {
                boolean isInside = x >= 20 && x < 80 && y >= 20 && y < 70;
                assertEquals(isInside, found.get(0).contains(x, y));
                assertEquals(isInside, mask.getRGB(x, y) != BLACK);
            }
        }
        assertEquals(BLACK, found.get(1).mask().getRGB(30, 0)); // Its box lies in the padding.
        BufferedImage drawn = Vision.draw(picture, found);
        assertNotEquals(BLACK, drawn.getRGB(50, 50));
        assertEquals(BLACK, drawn.getRGB(110, 50));
    }

    @Test
    void nmsOnItsOwn() {
        MSTensor boxes = MSTensor.createTensor("boxes", new float[][] {{0, 0, 8, 8}, {0, 0, 8, 7}});
        MSTensor scores = MSTensor.createTensor("scores", new float[] {0.5f, 0.75f});
        assertArrayEquals(new int[] {1}, Vision.nms(boxes, scores, null, 0.5));
        MSTensor classIds = MSTensor.createTensor("classIds", new int[] {0, 1});
        assertArrayEquals(new int[] {1, 0}, Vision.nms(boxes, scores, classIds, 0.5));
        Detection best = new Detection(0, 0, 8, 7, 0.75f, 0);
        assertEquals(List.of(best), Vision.nms(List.of(new Detection(0, 0, 8, 8, 0.5f, 0), best), 0.5));
        assertEquals(List.of(), Vision.nms(List.of(), 0.5));
    }

    @Test
    void refusals() {
        ByteBuffer buffer = ByteBuffer.allocate(11);
        assertRefused(() -> Vision.preprocess(Picture.of(buffer, 2, 2, Channels.RGB)), "12 bytes", "got 11");
        assertRefused(() -> Vision.preprocess(Picture.of(buffer, 2, 1, Channels.RGB, 5)), "at least 6", "got 5");
        assertRefused(() -> Vision.preprocess(Picture.of(buffer, -2, 1, Channels.RGB)), "-2 by 1");
        assertRefused(() -> Vision.preprocess(new Nv12Frame(buffer, 4, 2)), "12 bytes", "got 11");
        assertRefused(() -> Vision.preprocess(Picture.of(Path.of("absent.jpg"))), "absent.jpg");
        assertRefused(Vision::preprocess, "at least one");
    }
}
