package com.mindspore.internal.capture;

import com.mindspore.internal.capture.ClassFile.Member;
import java.io.File;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.lang.ref.Reference;
import java.nio.Buffer;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.regex.Pattern;

/** What is known of the classes whose code is not read: the JDK's, other languages' runtimes, loggers and our own. */
final class Library {
    private static final String RUNTIMES = "kotlin|scala";
    /** Logging reads the time and its own settings, and changes no result. */
    private static final String LOGGING = "org\\.slf4j|org\\.apache\\.logging|ch\\.qos|org\\.junit";
    private static final Pattern FOREIGN = Pattern.compile(
        "(java|javax|jdk|sun|com\\.sun\\.proxy|" + RUNTIMES + "|" + LOGGING + ")\\..*");
    private static final Pattern OURS = Pattern.compile("com\\.mindspore(\\.(config|text|train|vision|internal.*))?");
    private static final Pattern OPEN = Pattern.compile("(" + RUNTIMES + ")\\..*");
    private static final Pattern STATELESS_NAMES = Pattern.compile(
        "java\\.lang\\.(Object|Record)|(java\\.time|java\\.util\\.logging|" + LOGGING + ")\\..*");
    private static final List<Class<?>> STATELESS = List.of(Enum.class, Class.class, Locale.class, UUID.class,
        Pattern.class, Charset.class, OptionalInt.class, OptionalLong.class, OptionalDouble.class, Lock.class,
        ReadWriteLock.class, PrintStream.class, PrintWriter.class, System.Logger.class, Path.class, File.class);
    /** {@link Snapshot} reads the content of each. */
    private static final List<Class<?>> HOLDERS = List.of(Collection.class, Map.class, Map.Entry.class, Buffer.class,
        AtomicReference.class, Optional.class, ThreadLocal.class, Reference.class, AtomicBoolean.class, Number.class,
        CharSequence.class, BitSet.class);

    private static final Pattern UNSEEN = Pattern.compile("java\\.lang\\.(Strict)?Math\\.random"
        + "|java\\.lang\\.System\\.(nanoTime|currentTimeMillis)|java\\.time\\.\\w+\\.now"
        + "|java\\.util\\.concurrent\\.ThreadLocalRandom\\.current");
    /** By owner and signature: Python's state, files, settings, reflection, and the rarer clocks and random sources. */
    private static final Pattern OUTSIDE = Pattern.compile(String.join("|",
        "(javax|jdk|sun)\\.",
        "com\\.mindspore\\.(Model\\.get(Input|Output|TrainMode)|train\\.Optimizer\\.getLearningRate)",
        "com\\.mindspore\\.(PythonObject\\.(get|invoke|call|toString)|PythonFunction\\.invoke)",
        "java\\.(io|nio\\.file|nio\\.channels|net|sql|security|awt)\\.(?!Print|StringWriter|\\w*Exception"
            + "|(File|Path)\\.(toString|getName|getFileName|getPath)\\()",
        ".*\\(.*Ljava/(io/File|nio/file/Path);.*\\)",
        "java\\.lang\\.(Runtime\\.|Process|ScopedValue|management|System\\.getPropert)",
        "java\\.lang\\.(Boolean\\.getBoolean|Integer\\.getInteger|Long\\.getLong)",
        "java\\.lang\\.(reflect\\.(Field|Method|Constructor|Proxy)|invoke\\.(Method|Var)Handle)\\.",
        "java\\.time\\.(Clock|InstantSource)\\.",
        "java\\.util\\.(Date|Random|SplittableRandom|GregorianCalendar)\\.<init>\\(\\)",
        "java\\.util\\.(Calendar\\.getInstance|UUID\\.randomUUID|Collections\\.shuffle|ServiceLoader|prefs)",
        "java\\.util\\.(random\\.\\w+\\.(of|getDefault)|concurrent\\.atomic\\.\\w+Updater)",
        "kotlin\\.(random|time\\.\\w*(Clock|Source)|.*\\.shuffle)",
        "scala\\.(util\\.Random|io\\.|math\\.package\\$\\.random)"));

    private Library() {
    }

    /** Whether objects of a class keep the application's state in their fields. */
    static boolean isApplications(Class<?> type) {
        return !type.isArray() && !isOurs(type) && !FOREIGN.matcher(type.getName()).matches();
    }

    /** An application may share our jar, and have a package below ours. */
    static boolean isOurs(Class<?> type) {
        return OURS.matcher(type.getPackageName()).matches()
            && type.getProtectionDomain() == Library.class.getProtectionDomain();
    }

    /** Whether all the fields of a class can be watched, as those of the box that holds a variable of Kotlin's can. */
    static boolean isOpen(Class<?> type) {
        return OPEN.matcher(type.getName()).matches();
    }

    /** Whether a library's class has state that can change a result, and that cannot be looked into. */
    static boolean isOpaque(Class<?> type) {
        return !isApplications(type) && !type.isArray() && !isOurs(type) && !isOpen(type)
            && !STATELESS_NAMES.matcher(type.getName()).matches()
            && STATELESS.stream().noneMatch(each -> each.isAssignableFrom(type)) && !isHolder(type);
    }

    static boolean isHolder(Class<?> type) {
        return type.isArray() || HOLDERS.stream().anyMatch(each -> each.isAssignableFrom(type));
    }

    /** Whether a call reads the clock or a random source, which the manual says is refused. */
    static boolean isRefused(Member method) {
        return UNSEEN.matcher(method.owner + "." + method.name).matches();
    }

    /** Whether a call's result may depend on more than its arguments. */
    static boolean readsOutside(Member method) {
        return OUTSIDE.matcher(method.owner + "." + method.signature).lookingAt();
    }
}
