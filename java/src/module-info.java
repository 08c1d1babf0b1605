/** One tensor for Java and Python, in one process, on any GPU. */
module com.mindspore {
    requires transitive java.desktop;
    requires java.logging;
    requires java.management;
    requires jdk.jfr;
    // For JPype, which is added when Python starts.
    requires java.sql;
    requires jdk.zipfs;

    exports com.mindspore;
    exports com.mindspore.config;
    exports com.mindspore.text;
    exports com.mindspore.train;
    exports com.mindspore.vision;

    // Python and JMX call these by reflection.
    opens com.mindspore.internal;
    opens com.mindspore.internal.core;
}
