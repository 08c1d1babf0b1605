package com.mindspore.vision;

import static com.mindspore.Fixtures.DEVICE;
import static com.mindspore.Fixtures.assertRefused;
import static com.mindspore.Fixtures.stat;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import com.mindspore.Format;
import com.mindspore.MSTensor;
import com.mindspore.Model;
import com.mindspore.config.DataType;
import com.mindspore.internal.Bridge;
import com.mindspore.vision.Picture.Channels;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class VisionTest {
    private static final String SHAPES = "tests.vision.shapes:";

    /** Returns the RGB bytes of a picture at its own size. */
    private static byte[] bytesOf(Picture picture, int width, int height) {
        PreprocessOptions options =
            new PreprocessOptions().size(height, width).layout(Format.NHWC).dataType(DataType.kNumberTypeUInt8);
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
            assertEquals(DEVICE.equals("gpu") ? 3 : 0, stat("gpu_dispatches") - dispatches);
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
