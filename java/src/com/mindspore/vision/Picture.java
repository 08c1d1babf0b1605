package com.mindspore.vision;

import com.mindspore.MSTensor;
import com.mindspore.MSTensorException;
import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import java.awt.color.ColorSpace;
import java.awt.image.BufferedImage;
import java.awt.image.ComponentColorModel;
import java.awt.image.DataBuffer;
import java.awt.image.DataBufferByte;
import java.awt.image.Raster;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.ClosedFileSystemException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;

/**
 * A file, an image, a tensor or bytes. A picture copies nothing: it is read, and checked, each time that it is used. Of
 * a buffer, the bytes that then remain are read, and its position never moves. Alpha is ignored.
 */
public class Picture {
    /** The bytes of one pixel. */
    public enum Channels {
        /** One grey level. */
        GREY("y"),
        /** Red, green, blue. */
        RGB("rgb"),
        /** Blue, green, red, as in OpenCV. */
        BGR("bgr"),
        /** Red, green, blue, alpha. */
        RGBA("rgba"),
        /** Blue, green, red, alpha. */
        BGRA("bgra");

        private final String letters;

        Channels(String letters) {
            this.letters = letters;
        }
    }

    private final Supplier<List<Object>> fields;
    private final Supplier<int[]> size;

    Picture(Supplier<List<Object>> fields, Supplier<int[]> size) {
        this.fields = fields;
        this.size = size;
    }

    private Picture(Supplier<List<Object>> fields) {
        this(fields, () -> Bridge.<List<Number>>call(Calls.VISION_SIZE, fields.get()).stream()
            .mapToInt(Number::intValue).toArray());
    }

    /**
     * {@return the picture in a file of any file system, a jar's too, turned as its EXIF data says}
     *
     * @param file the file to read
     */
    public static Picture of(Path file) {
        boolean isOnDisk = file.getFileSystem() == FileSystems.getDefault();
        return new Picture(() -> isOnDisk ? List.of("file", file.toString()) : fieldsOf(file));
    }

    /**
     * {@return the picture in a file's bytes, such as an upload}
     *
     * @param encoded the bytes of a picture file
     */
    public static Picture of(byte[] encoded) {
        return of(ByteBuffer.wrap(encoded));
    }

    /**
     * {@return the picture in a file's bytes, such as an upload}
     *
     * @param encoded the bytes of a picture file
     */
    public static Picture of(ByteBuffer encoded) {
        Objects.requireNonNull(encoded, "expected a file's bytes, got null");
        return new Picture(() -> List.of("encoded", encoded, encoded.remaining() + " bytes"));
    }

    /**
     * {@return a uint8 tensor of shape {@code [height, width]} or {@code [height, width, 1, 3 or 4]}, red first}
     *
     * @param pixels the levels, row by row
     */
    public static Picture of(MSTensor pixels) {
        List<Object> fields = List.of("tensor", pixels, "");
        return new Picture(() -> fields);
    }

    /**
     * {@return a uint8 tensor of shape {@code [height, width, channels]}}
     *
     * @param pixels the levels, row by row
     * @param channels the order of the bytes in a pixel
     */
    public static Picture of(MSTensor pixels, Channels channels) {
        List<Object> fields = List.of("tensor", pixels, channels.letters);
        return new Picture(() -> fields);
    }

    /**
     * {@return an image of any type}
     *
     * @param image the image
     */
    public static Picture of(BufferedImage image) {
        Objects.requireNonNull(image, "expected an image, got null, as ImageIO gives for a file that it cannot read");
        return new Picture(() -> fieldsOf(image), () -> new int[] {image.getWidth(), image.getHeight()});
    }

    /**
     * {@return pixels whose rows have no padding}
     *
     * @param pixels the levels, row by row
     * @param width the width in pixels
     * @param height the height in pixels
     * @param channels the order of the bytes in a pixel
     */
    public static Picture of(ByteBuffer pixels, int width, int height, Channels channels) {
        return of(pixels, width, height, channels, width * channels.letters.length());
    }

    /**
     * {@return pixels whose rows start {@code rowStride} bytes apart}
     *
     * @param pixels the levels, row by row
     * @param width the width in pixels
     * @param height the height in pixels
     * @param channels the order of the bytes in a pixel
     * @param rowStride the distance in bytes between the starts of two rows
     */
    public static Picture of(ByteBuffer pixels, int width, int height, Channels channels, int rowStride) {
        List<Object> fields = List.of(channels.letters, pixels, width, height, rowStride);
        return new Picture(() -> fields, () -> new int[] {width, height});
    }

    /**
     * Returns the width, once the picture is turned as its EXIF data says. Of a JPEG only the header is read.
     *
     * @return the number of pixels in a row
     * @throws MSTensorException if a file, its bytes or a tensor is no picture
     */
    public int width() {
        return size.get()[0];
    }

    /**
     * Returns the height, once the picture is turned as its EXIF data says. Of a JPEG only the header is read.
     *
     * @return the number of rows
     * @throws MSTensorException if a file, its bytes or a tensor is no picture
     */
    public int height() {
        return size.get()[1];
    }

    List<Object> fields() {
        return fields.get();
    }

    private static List<Object> fieldsOf(Path file) {
        try {
            return List.of("encoded", ByteBuffer.wrap(Files.readAllBytes(file)), "'" + file.toUri() + "'");
        } catch (IOException | ClosedFileSystemException e) {
            throw new MSTensorException("expected to read the picture '" + file + "', got " + e, e);
        }
    }

    private static List<Object> fieldsOf(BufferedImage image) {
        Raster raster = image.getRaster();
        switch (image.getType()) {
            case BufferedImage.TYPE_3BYTE_BGR:
                DataBufferByte buffer = (DataBufferByte) raster.getDataBuffer();
                // Decoders give this type, so it is worth sparing a copy. A subimage has more bytes than its own.
                return buffer.getData().length == 3L * image.getWidth() * image.getHeight()
                    ? packed(raster, Channels.BGR, buffer.getData()) : packed(raster, Channels.RGB, elements(raster));
            case BufferedImage.TYPE_4BYTE_ABGR:
                return packed(raster, Channels.RGBA, elements(raster));
            case BufferedImage.TYPE_INT_RGB:
            case BufferedImage.TYPE_INT_ARGB:
                return packed(raster, Channels.BGRA, elements(raster));
            default:
                return isGrey(image) ? grey(image) : packed(raster, Channels.BGRA,
                    image.getRGB(0, 0, image.getWidth(), image.getHeight(), null, 0, image.getWidth()));
        }
    }

    private static List<Object> packed(Raster raster, Channels channels, Object pixels) {
        int width = raster.getWidth();
        return List.of(channels.letters, pixels, width, raster.getHeight(), width * channels.letters.length());
    }

    private static Object elements(Raster raster) {
        return raster.getDataElements(0, 0, raster.getWidth(), raster.getHeight(), null);
    }

    private static boolean isGrey(BufferedImage image) {
        return image.getColorModel() instanceof ComponentColorModel
            && image.getColorModel().getColorSpace().getType() == ColorSpace.TYPE_GRAY
            && List.of(DataBuffer.TYPE_BYTE, DataBuffer.TYPE_USHORT, DataBuffer.TYPE_INT)
                .contains(image.getRaster().getTransferType());
    }

    /** {@code getRGB} takes grey levels for linear light, and would brighten them. */
    private static List<Object> grey(BufferedImage image) {
        int[] samples = image.getRaster().getSamples(0, 0, image.getWidth(), image.getHeight(), 0, (int[]) null);
        int bits = image.getColorModel().getComponentSize(0);
        if (image.getRaster().getTransferType() == DataBuffer.TYPE_INT) {
            return List.of("grey32", samples, image.getHeight(), image.getWidth());
        }
        byte[] levels = new byte[samples.length];
        for (int i = 0; i < levels.length; i++) {
            levels[i] = (byte) (samples[i] << Byte.SIZE >> bits);
        }
        return packed(image.getRaster(), Channels.GREY, levels);
    }
}
