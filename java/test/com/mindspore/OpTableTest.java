package com.mindspore;

import static java.util.Map.entry;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import com.mindspore.internal.Bridge;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleBinaryOperator;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Every row of the op table has Java methods, and every overload agrees with Java's own arithmetic. */
class OpTableTest extends OnDevice {
    private static final Map<String, String> RENAMED = Map.of("subtract", "sub", "multiply", "mul", "divide", "div",
        "floor_divide", "floorDiv", "negative", "neg", "isnan", "isNaN", "isinf", "isInfinite");

    private static final Map<String, DoubleBinaryOperator> ELEMENTWISE = Map.ofEntries(
        entry("add", (a, b) -> a + b),
        entry("subtract", (a, b) -> a - b),
        entry("multiply", (a, b) -> a * b),
        entry("divide", (a, b) -> a / b),
        entry("floor_divide", (a, b) -> Math.floor(a / b)),
        entry("remainder", (a, b) -> a - b * Math.floor(a / b)),
        entry("pow", Math::pow),
        entry("maximum", Math::max),
        entry("minimum", Math::min),
        entry("negative", (a, b) -> -a),
        entry("abs", (a, b) -> Math.abs(a)),
        entry("sign", (a, b) -> Math.signum(a)),
        entry("square", (a, b) -> a * a),
        entry("sqrt", (a, b) -> Math.sqrt(a)),
        entry("exp", (a, b) -> Math.exp(a)),
        entry("log", (a, b) -> Math.log(a)),
        entry("log1p", (a, b) -> Math.log1p(a)),
        entry("sin", (a, b) -> Math.sin(a)),
        entry("cos", (a, b) -> Math.cos(a)),
        entry("tanh", (a, b) -> Math.tanh(a)),
        entry("sigmoid", (a, b) -> 1 / (1 + Math.exp(-a))),
        entry("relu", (a, b) -> Math.max(a, 0)),
        entry("floor", (a, b) -> Math.floor(a)),
        entry("ceil", (a, b) -> Math.ceil(a)),
        entry("round", (a, b) -> Math.rint(a)),
        entry("trunc", (a, b) -> (long) a),
        entry("positive", (a, b) -> a),
        entry("real", (a, b) -> a),
        entry("conj", (a, b) -> a),
        entry("imag", (a, b) -> 0),
        entry("reciprocal", (a, b) -> 1 / a),
        entry("hypot", Math::hypot),
        entry("copysign", Math::copySign),
        entry("nextafter", Math::nextAfter),
        entry("expm1", (a, b) -> Math.expm1(a)),
        entry("log2", (a, b) -> Math.log(a) / Math.log(2)),
        entry("log10", (a, b) -> Math.log10(a)),
        entry("logaddexp", (a, b) -> Math.log(Math.exp(a) + Math.exp(b))),
        entry("erf", (a, b) -> IntStream.range(0, 1000).mapToDouble(at -> Math.exp(-Math.pow(a * (at + 0.5) / 1000, 2)))
            .average().getAsDouble() * a * 2 / Math.sqrt(Math.PI)),
        entry("tan", (a, b) -> Math.tan(a)),
        entry("asin", (a, b) -> Math.asin(a)),
        entry("acos", (a, b) -> Math.acos(a)),
        entry("atan", (a, b) -> Math.atan(a)),
        entry("atan2", Math::atan2),
        entry("sinh", (a, b) -> Math.sinh(a)),
        entry("cosh", (a, b) -> Math.cosh(a)),
        entry("asinh", (a, b) -> Math.log(a + Math.sqrt(a * a + 1))),
        entry("acosh", (a, b) -> Math.log(a + Math.sqrt(a * a - 1))),
        entry("atanh", (a, b) -> Math.log((1 + a) / (1 - a)) / 2),
        entry("isfinite", (a, b) -> Double.isFinite(a) ? 1 : 0),
        entry("signbit", (a, b) -> a < 0 ? 1 : 0),
        entry("logical_and", (a, b) -> a != 0 && b != 0 ? 1 : 0),
        entry("logical_or", (a, b) -> a != 0 || b != 0 ? 1 : 0),
        entry("logical_xor", (a, b) -> a != 0 ^ b != 0 ? 1 : 0),
        entry("logical_not", (a, b) -> a == 0 ? 1 : 0),
        entry("bitwise_left_shift", (a, b) -> b < 0 ? 0 : (int) a << (int) b),
        entry("bitwise_right_shift", (a, b) -> (int) a >> (b < 0 ? 31 : (int) b)),
        entry("equal", (a, b) -> a == b ? 1 : 0),
        entry("not_equal", (a, b) -> a != b ? 1 : 0),
        entry("less", (a, b) -> a < b ? 1 : 0),
        entry("less_equal", (a, b) -> a <= b ? 1 : 0),
        entry("greater", (a, b) -> a > b ? 1 : 0),
        entry("greater_equal", (a, b) -> a >= b ? 1 : 0),
        entry("isnan", (a, b) -> Double.isNaN(a) ? 1 : 0),
        entry("isinf", (a, b) -> Double.isInfinite(a) ? 1 : 0),
        entry("bitwise_and", (a, b) -> (int) a & (int) b),
        entry("bitwise_or", (a, b) -> (int) a | (int) b),
        entry("bitwise_xor", (a, b) -> (int) a ^ (int) b),
        entry("bitwise_invert", (a, b) -> ~(int) a));

    private static final Map<String, ToDoubleFunction<double[]>> REDUCTIONS = Map.of(
        "sum", x -> Arrays.stream(x).sum(),
        "prod", x -> Arrays.stream(x).reduce(1, (a, b) -> a * b),
        "mean", x -> Arrays.stream(x).sum() / x.length,
        "max", x -> Arrays.stream(x).max().getAsDouble(),
        "min", x -> Arrays.stream(x).min().getAsDouble(),
        "any", x -> Arrays.stream(x).anyMatch(a -> a != 0) ? 1 : 0,
        "all", x -> Arrays.stream(x).allMatch(a -> a != 0) ? 1 : 0,
        "argmax", x -> IntStream.range(0, x.length).reduce((a, b) -> x[b] > x[a] ? b : a).getAsInt(),
        "argmin", x -> IntStream.range(0, x.length).reduce((a, b) -> x[b] < x[a] ? b : a).getAsInt());

    static List<String> elementwiseRows() {
        return Bridge.call("op_table:elementwise");
    }

    static List<String> reductionRows() {
        return Bridge.call("op_table:reductions");
    }

    @ParameterizedTest
    @MethodSource("elementwiseRows")
    void elementwise(String row) throws ReflectiveOperationException {
        Object[] data = row.startsWith("bitwise") ? new Object[] {new int[] {-6, 0, 5, 12}, new int[] {3, 7, 5, -2}}
            : row.startsWith("is") ? new Object[] {new float[] {1, Float.NaN, Float.NEGATIVE_INFINITY, 0}}
            : new Object[] {new float[] {-1.5f, 0.25f, 2.5f, 3}, new float[] {2, -4, 2.5f, 0.5f}};
        Method[] overloads = overloads(row);
        int expectedCount = row.equals("where") ? 7 : overloads[0].getParameterCount() == 0 ? 1
            : row.startsWith("bitwise") || row.startsWith("logical") ? 3 : 5;
        assertEquals(expectedCount, overloads.length);
        for (Method method : overloads) {
            MSTensor receiver = Tensors.of(row.equals("where") ? new boolean[] {true, false, false, true} : data[0]);
            Class<?>[] types = method.getParameterTypes();
            Object[] arguments = new Object[types.length];
            Arrays.setAll(arguments, at -> types[at] == long.class ? (Object) (3L + at)
                : types[at] == double.class ? (Object) (2.5 + at)
                : types[at] == boolean.class ? (Object) (at == 0) : Tensors.of(data[1 - at]));
            double[] expected = new double[4];
            Arrays.setAll(expected, at -> expected(row, method, element(receiver, at), arguments, at));
            assertArrayEquals(expected, ((MSTensor) method.invoke(receiver, arguments)).toDoubleArray(), 1e-4,
                method.toString());
        }
    }

    @ParameterizedTest
    @MethodSource("reductionRows")
    void reduction(String row) throws ReflectiveOperationException {
        ToDoubleFunction<double[]> fold = REDUCTIONS.get(row);
        assertNotNull(fold, row);
        MSTensor x = Tensors.of(new float[][] {{0, 0, 0}, {4, -1, 5}});
        double whole = fold.applyAsDouble(new double[] {0, 0, 0, 4, -1, 5});
        double[] rows = {fold.applyAsDouble(new double[3]), fold.applyAsDouble(new double[] {4, -1, 5})};

        assertTensor(reduce(row, x), shape(), whole);
        assertTensor(reduce(row, x, new Object[] {new int[] {-1}}), shape(2), rows);
        assertTensor(reduce(row, x, 1, true), shape(2, 1), rows);
        assertTensor(reduce(row, x, new int[] {0, 1}, true), shape(1, 1), whole);
    }

    private static double expected(String row, Method method, double receiver, Object[] arguments, int at) {
        double[] values = Arrays.stream(arguments).mapToDouble(each -> element(each, at)).toArray();
        if (row.equals("where")) {
            return receiver != 0 ? values[0] : values[1];
        }
        assertNotNull(ELEMENTWISE.get(row), row);
        return Modifier.isStatic(method.getModifiers()) ? ELEMENTWISE.get(row).applyAsDouble(values[0], values[1])
            : ELEMENTWISE.get(row).applyAsDouble(receiver, values.length == 0 ? 0 : values[0]);
    }

    private static double element(Object operand, int at) {
        if (operand instanceof Boolean) {
            return (Boolean) operand ? 1 : 0;
        }
        return operand instanceof Number ? ((Number) operand).doubleValue() : ((MSTensor) operand).toDoubleArray()[at];
    }

    private static Method[] overloads(String row) {
        String name = RENAMED.getOrDefault(row, row.replace("_", ""));
        return Arrays.stream(MSTensor.class.getMethods()).filter(each -> each.getName().equalsIgnoreCase(name))
            .toArray(Method[]::new);
    }

    private static MSTensor reduce(String row, MSTensor x, Object... arguments) throws ReflectiveOperationException {
        Class<?>[] types = new Class<?>[arguments.length];
        Arrays.setAll(types, at -> arguments[at] instanceof Integer ? int.class
            : arguments[at] instanceof Boolean ? boolean.class : int[].class);
        return (MSTensor) MSTensor.class.getMethod(row, types).invoke(x, arguments);
    }
}
