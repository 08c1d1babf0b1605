package com.mindspore.internal.capture;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The instructions of a class's methods. Java 11 has no library that reads them. */
final class ClassFile {
    static final int GET_STATIC = 178;
    static final int PUT_STATIC = 179;
    static final int GET_FIELD = 180;
    static final int PUT_FIELD = 181;
    static final int INVOKE_DYNAMIC = 186;

    private static final int FIRST_JUMP = 153;
    private static final int LAST_JUMP = 167;
    private static final int IF_NULL = 198;
    private static final int IF_NOT_NULL = 199;
    private static final int TABLE_SWITCH = 170;
    private static final int LOOKUP_SWITCH = 171;
    private static final int LAST_RETURN = 177;
    private static final int NEW = 187;
    private static final int THROW = 191;
    private static final int WIDE = 196;
    private static final int INCREMENT = 132;
    /** The length of each instruction, by opcode. */
    private static final String LENGTHS = "1".repeat(16) + "23233" + "2".repeat(5) + "1".repeat(28) + "2".repeat(5)
        + "1".repeat(73) + "3" + "1".repeat(20) + "3".repeat(16) + "200" + "1".repeat(6) + "3".repeat(7)
        + "553231133110433551";
    /** The length of each constant after its tag, by tag. */
    private static final String CONSTANT_LENGTHS = "000448822444400324422";
    private static final ClassValue<ClassFile> KNOWN = new ClassValue<>() {
        @Override
        protected ClassFile computeValue(Class<?> type) {
            try (InputStream bytes = type.getResourceAsStream("/" + type.getName().replace('.', '/') + ".class")) {
                return bytes == null ? null : new ClassFile(ByteBuffer.wrap(bytes.readAllBytes()));
            } catch (IOException e) {
                return null;
            }
        }
    };

    /** A field or a method. The owner's name has dots. */
    static final class Member {
        final String owner;
        final String name;
        final String signature;

        Member(String owner, String name, String descriptor) {
            this.owner = owner;
            this.name = name;
            signature = name + descriptor;
        }
    }

    /** For a lambda's creation, {@code member} is its body and {@code site} has the types that it captures. */
    static final class Instruction {
        final int offset;
        final int opcode;
        final Member member;
        final String site;
        /** The offset that it may jump to, or -1. */
        final int target;

        Instruction(int offset, int opcode, Member member, String site, int target) {
            this.offset = offset;
            this.opcode = opcode;
            this.member = member;
            this.site = site;
            this.target = target;
        }
    }

    /** By name and descriptor. */
    final Map<String, List<Instruction>> methods = new HashMap<>();

    private final ByteBuffer bytes;
    private final int[] constants;
    private final List<Member> lambdaBodies = new ArrayList<>();

    private ClassFile(ByteBuffer bytes) {
        this.bytes = bytes.position(8);
        constants = new int[next()];
        for (int at = 1; at < constants.length; at++) {
            int tag = bytes.get();
            constants[at] = bytes.position();
            int length = tag == 1 ? next() : CONSTANT_LENGTHS.charAt(tag) - '0';
            skip(length);
            at += tag == 5 || tag == 6 ? 1 : 0;
        }
        skip(6);
        skip(2 * next());
        members();
        Map<String, Integer> code = members();
        readLambdaBodies(attribute("BootstrapMethods"));
        code.forEach((signature, start) -> methods.put(signature, instructions(start + 8, bytes.getInt(start + 4))));
    }

    /** Returns null if the class was generated. */
    static ClassFile of(Class<?> type) {
        return KNOWN.get(type);
    }

    /** Returns the positions of the instructions that make the exception of each {@code throw new}. */
    static BitSet thrownExceptions(List<Instruction> code) {
        BitSet found = new BitSet();
        for (int end = 1; end < code.size(); end++) {
            if (code.get(end).opcode != THROW || !constructs(code.get(end - 1))) {
                continue;
            }
            int start = end - 1;
            for (int open = 1; open > 0 && start > 0;) {
                Instruction each = code.get(--start);
                open += constructs(each) ? 1 : each.opcode == NEW ? -1 : 0;
            }
            int first = code.get(start).offset;
            int last = code.get(end).offset;
            // Kotlin and Scala can leave an expression half way.
            if (code.subList(start, end).stream().noneMatch(each -> each.opcode >= TABLE_SWITCH
                && each.opcode <= LAST_RETURN || each.target >= 0 && (each.target < first || each.target > last))) {
                found.set(start, end);
            }
        }
        return found;
    }

    private static boolean constructs(Instruction instruction) {
        return instruction.opcode != INVOKE_DYNAMIC && instruction.member != null
            && instruction.member.name.equals("<init>");
    }

    /** Reads a table of fields or methods, and returns where the code of each lies. */
    private Map<String, Integer> members() {
        Map<String, Integer> code = new HashMap<>();
        for (int count = next(); count > 0; count--) {
            skip(2);
            String signature = text(next()) + text(next());
            int start = attribute("Code");
            if (start > 0) {
                code.put(signature, start);
            }
        }
        return code;
    }

    /** Reads a table of attributes, and returns where one of them lies, or 0. */
    private int attribute(String name) {
        int found = 0;
        for (int count = next(); count > 0; count--) {
            boolean isWanted = text(next()).equals(name);
            int length = bytes.getInt();
            found = isWanted ? bytes.position() : found;
            skip(length);
        }
        return found;
    }

    private void readLambdaBodies(int start) {
        bytes.position(start);
        for (int count = start == 0 ? 0 : next(); count > 0; count--) {
            boolean isLambda = handle(next()).owner.equals("java.lang.invoke.LambdaMetafactory");
            int arguments = next();
            lambdaBodies.add(isLambda ? handle(bytes.getChar(bytes.position() + 2)) : null);
            skip(2 * arguments);
        }
    }

    private List<Instruction> instructions(int start, int length) {
        List<Instruction> found = new ArrayList<>();
        for (int at = 0; at < length; at += length(start, at)) {
            int opcode = bytes.get(start + at) & 0xff;
            if (opcode == INVOKE_DYNAMIC) {
                int constant = bytes.getChar(start + at + 1);
                String site = text(part(part(constant, 1), 1));
                found.add(new Instruction(at, opcode, lambdaBodies.get(part(constant, 0)), site, -1));
            } else {
                boolean hasMember = opcode >= GET_STATIC && opcode < INVOKE_DYNAMIC;
                boolean jumps = opcode >= FIRST_JUMP && opcode <= LAST_JUMP || opcode == IF_NULL
                    || opcode == IF_NOT_NULL;
                found.add(new Instruction(at, opcode, hasMember ? member(bytes.getChar(start + at + 1)) : null, null,
                    jumps ? at + bytes.getShort(start + at + 1) : -1));
            }
        }
        return found;
    }

    private int length(int start, int at) {
        int opcode = bytes.get(start + at) & 0xff;
        int table = (at + 4) & ~3;
        switch (opcode) {
            case WIDE:
                return (bytes.get(start + at + 1) & 0xff) == INCREMENT ? 6 : 4;
            case TABLE_SWITCH:
                return table - at + 12 + 4 * (bytes.getInt(start + table + 8) - bytes.getInt(start + table + 4) + 1);
            case LOOKUP_SWITCH:
                return table - at + 8 + 8 * bytes.getInt(start + table + 4);
            default:
                return LENGTHS.charAt(opcode) - '0';
        }
    }

    private Member handle(int constant) {
        return member(bytes.getChar(constants[constant] + 1));
    }

    private Member member(int constant) {
        String owner = text(part(part(constant, 0), 0)).replace('/', '.');
        return new Member(owner, text(part(part(constant, 1), 0)), text(part(part(constant, 1), 1)));
    }

    private int part(int constant, int index) {
        return bytes.getChar(constants[constant] + 2 * index);
    }

    private String text(int constant) {
        return new String(bytes.array(), constants[constant] + 2, part(constant, 0), StandardCharsets.UTF_8);
    }

    private int next() {
        return bytes.getChar();
    }

    private void skip(int count) {
        bytes.position(bytes.position() + count);
    }
}
