package com.mindspore.internal.capture;

import com.mindspore.internal.capture.ClassFile.Instruction;
import com.mindspore.internal.capture.ClassFile.Member;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** What a function's code can read. It follows calls through the application's classes, and grows as it meets them. */
final class Reads {
    private static final int LOAD_INT_ELEMENT = 46;
    private static final int LOAD_LONG_ELEMENT = 47;
    private static final int STORE_REFERENCE_ELEMENT = 83;
    private static final int POP = 87;
    private static final int POP_TWO = 88;
    private static final int DUPLICATE = 89;
    private static final int DUPLICATE_TWO = 92;
    private static final int INT_ONE = 4;
    private static final int LONG_ONE = 10;
    private static final int LAST_CONSTANT = 20;
    private static final int ADD_INTS = 96;
    private static final int ADD_LONGS = 97;
    private static final Pattern UNSEEN = Pattern.compile("java\\.lang\\.(Strict)?Math\\.random"
        + "|java\\.lang\\.System\\.(nanoTime|currentTimeMillis)|java\\.time\\.\\w+\\.now"
        + "|java\\.util\\.concurrent\\.ThreadLocalRandom\\.current");
    private static final Pattern STORING = Pattern.compile("java\\.util\\."
        + "(\\w*(List|Map|Deque|Queue)|concurrent\\.atomic\\.AtomicReference)\\.(add|set|put|push|offer)\\w*");
    private static final Pattern COUNTING = Pattern.compile("incrementAndGet|getAndIncrement|increment");
    private static final Pattern ASKING_LEVEL = Pattern.compile(
        ".*Logger\\.(isLoggable|is\\w*Enabled\\w*|get\\w*Level)");
    /** Logging reads the time and its own settings, and changes no result. */
    private static final Pattern LIBRARY = Pattern.compile(
        "(java|javax|jdk|sun|kotlin|scala|org\\.slf4j|org\\.apache\\.logging|ch\\.qos|org\\.junit)\\..*");

    /** By name, whether they are read or written. */
    final Set<String> fields = new HashSet<>();
    final Set<Field> statics = new LinkedHashSet<>();
    /** Whether some code could not be read, so that any field may be. */
    boolean isUnknown;
    /** Whether it has code that assigns to a field, or puts an object in an array or a collection. */
    boolean mayStore;
    /** Whether it does more with an atomic number than count it up. */
    boolean usesAtomics;
    boolean readsNames;
    boolean readsLevels;
    boolean usesElements;
    boolean countsInElements;
    /** A call of the clock or of a random source, if the code surely has one. */
    String unseen;
    /** Such a call in any of the lambdas that the function could not be told from. */
    String maybeUnseen;

    private final Set<Class<?>> classes = new LinkedHashSet<>();
    private final Set<String> virtualCalls = new HashSet<>(List.of(
        "apply(Ljava/lang/Object;)Ljava/lang/Object;",
        "apply(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;",
        "get()Ljava/lang/Object;"));
    private final Set<List<Object>> followed = new HashSet<>();
    private int uncertainty;

    /** Whether objects of a class keep the application's state in their fields. */
    static boolean isApplications(Class<?> type) {
        boolean isOurs = type.getName().startsWith("com.mindspore.")
            && type.getProtectionDomain() == Reads.class.getProtectionDomain();
        return !isOurs && !LIBRARY.matcher(type.getName()).matches();
    }

    static boolean isLambda(Class<?> type) {
        return type.isSynthetic() && type.getName().contains("$$Lambda");
    }

    /** Grows with each method that is followed. */
    int size() {
        return followed.size() + classes.size();
    }

    /** Follows the methods that may be called on objects of a class. */
    void meet(Class<?> type, StackWalker.StackFrame caller) {
        if (!classes.add(type) || !isApplications(type)) {
            return;
        }
        if (!isLambda(type)) {
            List.copyOf(virtualCalls).forEach(signature -> follow(type, signature));
            return;
        }
        Class<?> host = load(type, type.getName().replaceFirst("\\$\\$Lambda.*", ""));
        List<Member> bodies = host == null ? List.of() : bodiesOf(type, host, caller);
        isUnknown |= bodies.isEmpty();
        uncertainty += bodies.size() > 1 ? 1 : 0;
        bodies.forEach(body -> call(host, body));
        uncertainty -= bodies.size() > 1 ? 1 : 0;
    }

    /** A lambda does not say which method is its body, so this returns those that capture the same types. */
    private static List<Member> bodiesOf(Class<?> lambda, Class<?> host, StackWalker.StackFrame caller) {
        ClassFile file = ClassFile.of(host);
        if (file == null || lambda.getInterfaces().length == 0) {
            return List.of();
        }
        Class<?>[] captured = Arrays.stream(lambda.getDeclaredFields())
            .filter(each -> !Modifier.isStatic(each.getModifiers())).map(Field::getType).toArray(Class<?>[]::new);
        String site = MethodType.methodType(lambda.getInterfaces()[0], captured).toMethodDescriptorString();
        if (caller != null && caller.getDeclaringClass() == host) {
            for (Instruction each : file.methods.get(caller.getMethodName() + caller.getDescriptor())) {
                // It was written as the very argument of the call.
                if (each.offset + 5 == caller.getByteCodeIndex() && site.equals(each.site)) {
                    return List.of(each.member);
                }
            }
        }
        return file.methods.values().stream().flatMap(List::stream)
            .filter(each -> site.equals(each.site) && each.member != null)
            .map(each -> each.member).distinct().collect(Collectors.toList());
    }

    private void call(Class<?> from, Member method) {
        String name = method.owner + "." + method.name;
        if (UNSEEN.matcher(name).matches()) {
            maybeUnseen = name;
            unseen = uncertainty == 0 ? name : unseen;
        }
        Class<?> owner = load(from, method.owner);
        readsLevels |= owner != null && !isApplications(owner) && ASKING_LEVEL.matcher(name).matches();
        if (owner != null) {
            follow(owner, method.signature);
        }
        if (!method.name.startsWith("<") && virtualCalls.add(method.signature)) {
            List.copyOf(classes).forEach(each -> follow(each, method.signature));
        }
        if (owner != null && method.name.equals("<init>")) {
            meet(owner, null);
        }
    }

    private void follow(Class<?> type, String signature) {
        if (type == null || isLambda(type) || !isApplications(type) || !followed.add(List.of(type, signature))) {
            return;
        }
        ClassFile file = ClassFile.of(type);
        isUnknown |= file == null;
        List<Instruction> code = file == null ? null : file.methods.get(signature);
        if (code == null) {
            follow(type.getSuperclass(), signature);
            Arrays.stream(type.getInterfaces()).forEach(each -> follow(each, signature));
            return;
        }
        int elementStores = 0;
        for (int at = 0; at < code.size(); at++) {
            note(type, code, at);
            int opcode = code.get(at).opcode;
            mayStore |= (opcode == ClassFile.PUT_FIELD || opcode == ClassFile.PUT_STATIC) && !signature.startsWith("<");
            // An array that is being made, as for variable arguments, is duplicated before each index.
            elementStores += opcode == STORE_REFERENCE_ELEMENT ? 1 : 0;
            elementStores -= opcode == DUPLICATE && code.get(at + 1).opcode <= LAST_CONSTANT ? 1 : 0;
        }
        mayStore |= elementStores > 0;
    }

    private void note(Class<?> type, List<Instruction> code, int at) {
        int opcode = code.get(at).opcode;
        Member member = code.get(at).member;
        if (opcode == LOAD_INT_ELEMENT || opcode == LOAD_LONG_ELEMENT) {
            boolean counts = code.get(at - 1).opcode == DUPLICATE_TWO && addsAndStores(code, at);
            countsInElements |= counts;
            usesElements |= !counts;
        } else if (opcode >= ClassFile.GET_STATIC && opcode <= ClassFile.PUT_FIELD) {
            fields.add(member.name);
            addStatics(opcode < ClassFile.GET_FIELD ? load(type, member.owner) : null, member.name);
        } else if (member != null) {
            mayStore |= STORING.matcher(member.owner + "." + member.name).matches();
            int next = code.get(at + 1).opcode;
            boolean isDropped = next == POP || next == POP_TWO || member.signature.endsWith("V");
            usesAtomics |= member.owner.startsWith("java.util.concurrent.atomic.") && !member.name.startsWith("<")
                && !(isDropped && COUNTING.matcher(member.name).matches());
            readsNames |= member.owner.equals("com.mindspore.MSTensor") && member.name.equals("tensorName");
            isUnknown |= member.owner.startsWith("java.lang.reflect.");
            call(type, member);
        }
    }

    /** Whether a loaded value gets 1 added and is stored, with no copy of it kept. */
    private static boolean addsAndStores(List<Instruction> code, int at) {
        if (at + 3 >= code.size()) {
            return false;
        }
        int addend = code.get(at + 1).opcode;
        int sum = code.get(at + 2).opcode;
        int last = code.get(at + 3).opcode;
        return (addend == INT_ONE || addend == LONG_ONE) && (sum == ADD_INTS || sum == ADD_LONGS) && last < POP;
    }

    private void addStatics(Class<?> owner, String name) {
        if (owner != null && isApplications(owner)) {
            List<Class<?>> parents = new ArrayList<>(List.of(owner.getInterfaces()));
            parents.add(owner.getSuperclass());
            Arrays.stream(owner.getDeclaredFields()).filter(each -> each.getName().equals(name)).findAny()
                .ifPresentOrElse(statics::add, () -> parents.forEach(each -> addStatics(each, name)));
        }
    }

    /** Returns null for a class that is absent, whose code then cannot run either. */
    private static Class<?> load(Class<?> from, String name) {
        try {
            return Class.forName(name, false, from.getClassLoader());
        } catch (ClassNotFoundException | LinkageError e) {
            return null;
        }
    }
}
