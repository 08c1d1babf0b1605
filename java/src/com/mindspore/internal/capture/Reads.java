package com.mindspore.internal.capture;

import com.mindspore.internal.capture.ClassFile.Instruction;
import com.mindspore.internal.capture.ClassFile.Member;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** What a function's code can read. It follows calls through the application's classes, and grows as it meets them. */
final class Reads {
    private static final int LOAD_INT_ELEMENT = 46;
    private static final int LOAD_LONG_ELEMENT = 47;
    private static final int FIRST_ELEMENT_STORE = 79;
    private static final int STORE_REFERENCE_ELEMENT = 83;
    private static final int LAST_ELEMENT_STORE = 86;
    private static final int NEW_ARRAY = 188;
    private static final int NEW_REFERENCE_ARRAY = 189;
    private static final int POP = 87;
    private static final int POP_TWO = 88;
    private static final int DUPLICATE = 89;
    private static final int DUPLICATE_TWO = 92;
    private static final int INT_ONE = 4;
    private static final int LONG_ONE = 10;
    private static final int LAST_CONSTANT = 20;
    private static final int ADD_INTS = 96;
    private static final int ADD_LONGS = 97;
    private static final Pattern STORING = Pattern.compile("java\\.(util\\.(\\w*(List|Map|Set|Collection|Deque|Queue)"
        + "|Map\\$Entry|Arrays|Collections|concurrent\\.atomic\\.AtomicReference)|lang\\.ThreadLocal)"
        + "\\.(add|set|put|push|offer|compute|merge|replace|fill|update|compareAnd|getAnd)\\w*"
        + "|kotlin\\.(Lazy|properties)\\..*|scala\\.collection\\.mutable\\..*");
    private static final Pattern COUNTING = Pattern.compile("incrementAndGet|getAndIncrement|increment");
    private static final Pattern ASKING_FORM = Pattern.compile(
        "com\\.mindspore\\.MSTensor\\.(getShape|size|elementsNum|getDataType|elementType|getFormat)");
    private static final Pattern INTEGERS = Pattern.compile("\\[[IJ]");
    private static final Pattern TAKING_INTEGERS = Pattern.compile("\\[+[IJ]|Ljava/lang/Object;");
    private static final Pattern FORMATTING = Pattern.compile(
        "(toString|mkString|joinToString)[($].*"
        + "|(valueOf|append|format\\w*|deepToString)\\(.*Ljava/lang/Object;.*\\).*");
    private static final Pattern COMPARING = Pattern.compile(
        "(java\\.util\\.(?!logging)|kotlin\\.(?!jvm)|scala\\.).*\\.((sorted|distinct|hashCode)\\(|\\w+\\(.*L.*\\)).*"
        + "|.*Intrinsics\\.areEqual.*");
    private static final Pattern CLASS_NAME = Pattern.compile("L([^;]+);");
    private static final List<String> ITERATION = List.of("hasNext()Z", "next()Ljava/lang/Object;");
    private static final String TO_STRING = "toString()Ljava/lang/String;";
    private static final List<String> COMPARISONS = List.of(
        "equals(Ljava/lang/Object;)Z", "hashCode()I", "compareTo(Ljava/lang/Object;)I");

    /** By name, whether they are read or written. */
    final Set<String> fields = new HashSet<>();
    final Set<Field> statics = new LinkedHashSet<>();
    /** Why its result may depend on more than those fields. */
    String unwatchable;
    /** Whether it has code that assigns to a field, or puts an object in an array or a collection. */
    boolean mayStore;
    /** Whether it does more with an atomic number than count it up. */
    boolean usesAtomics;
    boolean countsInAtomics;
    /** Whether it asks a tensor for its shape, type or layout. */
    boolean readsForms;
    final Levels levels = new Levels();
    boolean usesElements;
    boolean countsInElements;
    /** A call of the clock or of a random source, if the code surely has one. */
    String unseen;
    /** Such a call in any of the lambdas that the function could not be told from. */
    String maybeUnseen;

    private final Set<Class<?>> classes = new LinkedHashSet<>();
    /** The receiver's declared type and the signature of each. */
    private final Set<Map.Entry<Class<?>, String>> virtualCalls = new HashSet<>(List.of(
        Map.entry(Object.class, "apply(Ljava/lang/Object;)Ljava/lang/Object;"),
        Map.entry(Object.class, "apply(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;"),
        Map.entry(Object.class, "get()Ljava/lang/Object;")));
    /** What goes into a thrown exception reaches a result only through code that looks into exceptions. */
    private final Deque<Runnable> exceptionReads = new ArrayDeque<>();
    private boolean inspectsExceptions;
    private final Set<List<Object>> followed = new HashSet<>();
    private final Set<Class<?>> calledBack = new HashSet<>();
    private final Map<Class<?>, Layout> layouts = new HashMap<>();
    private final Class<?> wrapper;
    private int uncertainty;

    Reads(Class<?> wrapper) {
        this.wrapper = wrapper;
    }

    static boolean isLambda(Class<?> type) {
        return type.isSynthetic() && type.getName().contains("$$Lambda");
    }

    /** Grows with each method that is followed. */
    int size() {
        return followed.size() + classes.size() + fields.size();
    }

    Layout layoutOf(Class<?> type) {
        Layout layout = layouts.get(type);
        if (layout == null) {
            layout = new Layout(type, wrapper);
            layouts.put(type, layout);
            meet(type, null);
        }
        return layout;
    }

    /** Follows the methods that may be called on objects of a class. */
    void meet(Class<?> type, StackWalker.StackFrame caller) {
        if (!classes.add(type) || !Library.isApplications(type)) {
            return;
        }
        if (!isLambda(type)) {
            List.copyOf(virtualCalls).stream().filter(each -> each.getKey().isAssignableFrom(type))
                .forEach(each -> follow(type, each.getValue()));
            return;
        }
        Class<?> host = load(type, type.getName().replaceFirst("\\$\\$Lambda.*", ""));
        List<Member> bodies = host == null ? List.of() : bodiesOf(type, host, caller);
        if (bodies.isEmpty()) {
            unwatchable = "the code of " + type.getName() + " cannot be read";
        }
        Arrays.stream(type.getInterfaces()).forEach(each -> meet(each, null)); // For their default methods.
        uncertainty += bodies.size() > 1 ? 1 : 0;
        bodies.forEach(body -> call(host, body, false));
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
            List<Instruction> code = file.methods.getOrDefault(caller.getMethodName() + caller.getDescriptor(),
                List.of());
            int call = caller.getByteCodeIndex();
            for (Instruction each : code) {
                // It was written as the very argument of the call, and not as one arm of a condition.
                if (each.offset + 5 == call && site.equals(each.site) && each.member != null
                    && code.stream().noneMatch(other -> other.target == call)) {
                    return List.of(each.member);
                }
            }
        }
        return file.methods.values().stream().flatMap(List::stream)
            .filter(each -> site.equals(each.site) && each.member != null)
            .map(each -> each.member).distinct().collect(Collectors.toList());
    }

    /** {@code isDropped} says that the call's result is not used. */
    private void call(Class<?> from, Member method, boolean isDropped) {
        Class<?> owner = load(from, method.owner);
        if (owner != null && !Library.isApplications(owner)) {
            callLibrary(from, owner, method, isDropped);
        }
        follow(owner, method.signature);
        if (owner != null && !method.name.startsWith("<")) {
            callOn(owner, method.signature);
        }
        if (owner != null && method.name.equals("<init>")) {
            meet(owner, null);
        }
    }

    private void callOnAny(String signature) {
        callOn(Object.class, signature);
    }

    private void callOn(Class<?> receiver, String signature) {
        if (virtualCalls.add(Map.entry(receiver, signature))) {
            List.copyOf(classes).stream().filter(receiver::isAssignableFrom).forEach(each -> follow(each, signature));
        }
    }

    private void callLibrary(Class<?> from, Class<?> owner, Member method, boolean isDropped) {
        String name = method.owner + "." + method.name;
        if (Library.isRefused(method)) {
            maybeUnseen = name;
            unseen = uncertainty == 0 ? name : unseen;
        } else if (Library.readsOutside(method)) {
            unwatchable = "it calls " + name + ", whose result a trace does not follow";
        } else if (!levels.canWatch(method)) {
            unwatchable = "it asks for a logger's level, which can be watched only for a logger in a field, "
                + "through isLoggable or a method such as isDebugEnabled()";
        } else if (name.equals("com.mindspore.MSTensor.tensorName")) {
            unwatchable = "it reads a tensor's name, which a trace does not follow";
        }
        mayStore |= STORING.matcher(name).matches();
        readsForms |= ASKING_FORM.matcher(name).matches();
        if ((owner == Number.class || method.owner.startsWith("java.util.concurrent.atomic."))
            && !method.name.startsWith("<")) {
            boolean counts = isDropped && COUNTING.matcher(method.name).matches();
            countsInAtomics |= counts;
            usesAtomics |= !counts;
        }
        if (!Library.isOurs(owner)) {
            followCallbacks(from, owner, method);
        }
    }

    /** A library may call the methods of the interfaces that it is given, and those that every object has. */
    private void followCallbacks(Class<?> from, Class<?> owner, Member method) {
        if (FORMATTING.matcher(method.signature).matches()) {
            callOnAny(TO_STRING);
        }
        if (COMPARING.matcher(method.owner + "." + method.signature).matches()) {
            COMPARISONS.forEach(this::callOnAny);
        }
        List<Class<?>> given = new ArrayList<>();
        if (owner.isInterface() && Arrays.stream(owner.getMethods())
            .anyMatch(each -> each.isDefault() && signatureOf(each).equals(method.signature))) {
            given.add(owner);
        }
        for (Matcher names = CLASS_NAME.matcher(parametersOf(method.signature)); names.find();) {
            given.add(load(from, names.group(1).replace('/', '.')));
        }
        for (Class<?> type : given) {
            if (type != null && type.isInterface() && calledBack.add(type)) {
                for (Method each : type.getMethods()) {
                    callOnAny(signatureOf(each));
                }
                ITERATION.forEach(this::callOnAny);
            }
        }
    }

    private void follow(Class<?> type, String signature) {
        if (type == null || isLambda(type) || !Library.isApplications(type)
            || !followed.add(List.of(type, signature))) {
            return;
        }
        ClassFile file = ClassFile.of(type);
        if (file == null) {
            unwatchable = "the code of " + type.getName() + " cannot be read";
            return;
        }
        List<Instruction> code = file.methods.get(signature);
        if (code == null) {
            Class<?> parent = type.getSuperclass();
            if (parent != null && Library.isOpaque(parent) && Arrays.stream(parent.getMethods())
                .anyMatch(each -> each.getDeclaringClass() != Object.class && signatureOf(each).equals(signature))) {
                unwatchable = "it calls a method of " + parent.getName() + ", whose state cannot be seen";
            }
            follow(parent, signature);
            Arrays.stream(type.getInterfaces()).forEach(each -> follow(each, signature));
            return;
        }
        boolean hasIntegers = INTEGERS.matcher(signature).find()
            || code.stream().anyMatch(each -> each.member != null && givesIntegers(each.member));
        int elementStores = 0;
        BitSet thrown = ClassFile.thrownExceptions(code);
        for (int at = 0; at < code.size(); at++) {
            int place = at;
            if (thrown.get(at)) {
                exceptionReads.add(() -> note(type, code, place));
            } else {
                inspectsExceptions |= inspectsException(type, code.get(at).member);
                note(type, code, at);
            }
            usesElements |= passesElements(type, code, at, hasIntegers);
            int opcode = code.get(at).opcode;
            mayStore |= (opcode == ClassFile.PUT_FIELD || opcode == ClassFile.PUT_STATIC) && !signature.startsWith("<");
            // An array that is being made, as for variable arguments, is duplicated before each index.
            elementStores += opcode == STORE_REFERENCE_ELEMENT ? 1 : 0;
            elementStores -= (opcode == NEW_REFERENCE_ARRAY || opcode == STORE_REFERENCE_ELEMENT)
                && code.get(at + 1).opcode == DUPLICATE && code.get(at + 2).opcode <= LAST_CONSTANT ? 1 : 0;
        }
        mayStore |= elementStores > 0;
        while (inspectsExceptions && !exceptionReads.isEmpty()) {
            exceptionReads.remove().run();
        }
    }

    private static boolean inspectsException(Class<?> from, Member member) {
        Class<?> owner = member == null || member.signature.endsWith(")V") ? null : load(from, member.owner);
        return owner != null && Throwable.class.isAssignableFrom(owner);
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
            int next = code.get(at + 1).opcode;
            call(type, member, next == POP || next == POP_TWO || member.signature.endsWith("V"));
        } else if (opcode == ClassFile.INVOKE_DYNAMIC) {
            noteGenerated(type, parametersOf(code.get(at).site));
        }
    }

    /** The JVM writes the code that joins strings, and a record's {@code equals}, {@code hashCode} and text. */
    private void noteGenerated(Class<?> type, String parameters) {
        if (parameters.replace("Ljava/lang/String;", "").contains("L")) {
            callOnAny(TO_STRING);
            usesAtomics |= parameters.contains("/atomic/");
        }
        if (parameters.startsWith("L" + type.getName().replace('.', '/') + ";")) {
            layoutOf(type).namedFields.forEach(each -> fields.add(each.getName()));
            COMPARISONS.forEach(this::callOnAny);
        }
    }

    private static boolean givesIntegers(Member member) {
        return member.signature.endsWith("[I") || member.signature.endsWith("[J");
    }

    /**
     * Whether a call may give a library an array of integers, other than one that was made for its last argument. An
     * {@code Object} can be one only in code that {@code hasIntegers}.
     */
    private static boolean passesElements(Class<?> type, List<Instruction> code, int at, boolean hasIntegers) {
        Member method = code.get(at).member;
        Class<?> owner = method == null || code.get(at).opcode <= ClassFile.PUT_FIELD ? null : load(type, method.owner);
        if (owner == null || Library.isApplications(owner)) {
            return false;
        }
        boolean takesAnyArray = hasIntegers && (Library.isOurs(owner) || method.name.equals("arraycopy"));
        long arrays = TAKING_INTEGERS.matcher(parametersOf(method.signature)).results()
            .filter(each -> takesAnyArray || each.group().startsWith("[")).count();
        int before = at == 0 ? 0 : code.get(at - 1).opcode;
        boolean isFresh = before == NEW_ARRAY || before >= FIRST_ELEMENT_STORE && before <= LAST_ELEMENT_STORE;
        return arrays > (isFresh ? 1 : 0) || owner == int[].class || owner == long[].class;
    }

    private static String parametersOf(String signature) {
        return signature.substring(signature.indexOf('(') + 1, signature.indexOf(')'));
    }

    private static String signatureOf(Method method) {
        return method.getName()
            + MethodType.methodType(method.getReturnType(), method.getParameterTypes()).toMethodDescriptorString();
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
        if (owner != null && Library.isApplications(owner)) {
            List<Class<?>> parents = new ArrayList<>(List.of(owner.getInterfaces()));
            parents.add(owner.getSuperclass());
            try {
                statics.add(owner.getDeclaredField(name));
            } catch (NoSuchFieldException e) {
                parents.forEach(each -> addStatics(each, name));
            } catch (LinkageError e) {
                unwatchable = "the fields of " + owner.getName() + " cannot be read: " + e;
            }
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
