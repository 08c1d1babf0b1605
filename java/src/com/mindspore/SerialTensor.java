package com.mindspore;

import com.mindspore.internal.Bridge;
import com.mindspore.internal.Calls;
import com.mindspore.internal.Handle;
import com.mindspore.internal.Host;
import java.io.InvalidObjectException;
import java.io.NotSerializableException;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.zip.CRC32;

/** What Java serialisation writes for a tensor. Stored streams name this class and its fields, so they stay. */
final class SerialTensor implements Serializable {
    private static final long serialVersionUID = 1L;
    private static final int FORMAT = 1;

    private final int format;
    /** JSON, which {@code mstensor/java/_calls/serial.py} writes and checks. */
    private final String header;
    /** The elements, little-endian. */
    private final byte[] data;
    private final int checksum;

    SerialTensor(Handle tensor) throws NotSerializableException {
        List<Object> parts;
        try {
            parts = Bridge.call(Calls.SERIAL_TAKE_APART, tensor);
        } catch (MSTensorException e) {
            throw (NotSerializableException) new NotSerializableException(e.getMessage()).initCause(e);
        }
        format = FORMAT;
        header = (String) parts.get(0);
        data = (byte[]) parts.get(1);
        checksum = checksumOf(header, data);
    }

    private static int checksumOf(String header, byte[] data) {
        CRC32 crc = new CRC32();
        crc.update(header.getBytes(StandardCharsets.UTF_8));
        crc.update(data);
        return (int) crc.getValue();
    }

    private Object readResolve() throws InvalidObjectException {
        if (format != FORMAT) {
            throw new InvalidObjectException("expected a tensor serialised in format " + FORMAT + ", got " + format
                + ": upgrade mstensor");
        }
        if (header == null || data == null || checksum != checksumOf(header, data)) {
            throw new InvalidObjectException("expected a tensor that matches its checksum, got a damaged one");
        }
        Host.start(); // A missing engine is no fault of the stream's, and is thrown as it is.
        try {
            return Bridge.call(Calls.SERIAL_PUT_TOGETHER, header, data);
        } catch (MSTensorException e) {
            throw (InvalidObjectException) new InvalidObjectException(e.getMessage()).initCause(e);
        }
    }
}
