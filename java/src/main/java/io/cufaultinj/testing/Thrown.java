package io.cufaultinj.testing;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The facts about an exception, by which the library judges it. Frameworks go by name, since any may be missing. */
final class Thrown {
  private static final List<String> ABORTS = Arrays.asList("org.opentest4j.IncompleteExecutionException",
      "org.junit.internal.AssumptionViolatedException", "org.scalatest.exceptions.TestCanceledException",
      "org.scalatest.exceptions.TestPendingException", "org.testng.SkipException");
  private static final int MOST_DEPTH = 20;
  private static final int MOST_ERRORS = 10;
  private static final int MOST_FRAMES = 12;
  private static final int MOST_ITEMS = 1000;

  /** Carries what a body has thrown together with what its tear-down has. */
  static final class Both extends Exception {
    private static final long serialVersionUID = 1;

    Both(Throwable body, Throwable tearDown) {
      super(body);
      addSuppressed(tearDown);
    }
  }

  private Thrown() {}

  /** Returns the exception that has ended a run, and then that of its tear-down. */
  static List<Throwable> all(Throwable thrown) {
    return thrown instanceof Both ? Arrays.asList(thrown.getCause(), thrown.getSuppressed()[0]) : Arrays.asList(thrown);
  }

  /** Returns them as the library takes them. With {@code allowed} null, the test has no list of exceptions. */
  static List<Object> describe(Collection<Throwable> thrown, List<Class<?>> allowed) {
    return thrown.stream().limit(MOST_ERRORS).map(it -> {
      Map<String, Object> facts = facts(it, new ArrayList<>());
      facts.put("allowed", allowed == null ? null : isAllowed(it, allowed, MOST_DEPTH));
      return facts;
    }).collect(Collectors.toList());
  }

  static String text(Throwable thrown) {
    StringWriter text = new StringWriter();
    thrown.printStackTrace(new PrintWriter(text));
    // The frames from here on are the same for every run.
    return text.toString().replaceAll("(?m)^\tat io\\.cufaultinj\\.testing\\..*\n(\tat .*\n)*+", "");
  }

  static boolean isAbort(Throwable thrown) {
    return thrown instanceof RuntimeException && !Collections.disjoint(classes(thrown), ABORTS);
  }

  private static boolean isAllowed(Throwable thrown, List<Class<?>> allowed, int depth) {
    return allowed.stream().anyMatch(type -> type.isInstance(thrown))
        || depth > 0 && causes(thrown).anyMatch(it -> isAllowed((Throwable) it, allowed, depth - 1));
  }

  /** {@code around} has the exceptions that have led to this one. */
  private static Map<String, Object> facts(Throwable thrown, List<Throwable> around) {
    around.add(thrown);
    String message = Objects.toString(thrown.getMessage(), "");
    List<Object> operands = operands(thrown);
    Map<String, Object> facts = new HashMap<>();
    facts.put("classes", classes(thrown));
    facts.put("message", message);
    facts.put("text", text(thrown));
    facts.put("stack", Stream.of(thrown.getStackTrace()).limit(MOST_FRAMES).map(Thrown::frame)
        .collect(Collectors.toList()));
    facts.put("causes", each(Stream.concat(causes(thrown), Stream.of(thrown.getSuppressed())), around));
    facts.put("held", each(operands.stream().flatMap(Thrown::leaves), around));
    facts.put("values", operands.stream().map(Thrown::spelling).collect(Collectors.toList()));
    // Only a constant of the program is the very string that the JVM has in its pool.
    boolean isLiteral = new String(message).intern() == message;
    facts.put("literals", isLiteral ? Arrays.asList(message) : Collections.emptyList());
    around.remove(around.size() - 1);
    return facts;
  }

  private static List<Object> each(Stream<?> values, List<Throwable> around) {
    List<Object> all = new ArrayList<>();
    values.filter(it -> it instanceof Throwable && around.size() < MOST_DEPTH)
        .filter(it -> around.stream().noneMatch(known -> known == it))
        .limit(MOST_ERRORS).forEachOrdered(it -> all.add(facts((Throwable) it, around)));
    return all;
  }

  private static List<String> classes(Throwable thrown) {
    List<String> names = new ArrayList<>();
    for (Class<?> type = thrown.getClass(); type != Object.class; type = type.getSuperclass()) {
      names.add(type.getName());
    }
    return names;
  }

  private static Map<String, Object> frame(StackTraceElement element) {
    Map<String, Object> frame = new HashMap<>();
    frame.put("language", "java");
    frame.put("module", element.getClassName());
    frame.put("offset", 0);
    frame.put("function", element.getClassName() + "." + element.getMethodName());
    frame.put("file", element.getFileName());
    frame.put("line", element.getLineNumber() > 0 ? element.getLineNumber() : null);
    return frame;
  }

  /** Returns the members of a group such as {@code assertAll}'s, or else the cause. */
  private static Stream<?> causes(Throwable thrown) {
    boolean isGroup = classes(thrown).contains("org.opentest4j.MultipleFailuresError");
    return leaves(isGroup ? call(thrown, "getFailures") : thrown.getCause()).filter(Throwable.class::isInstance);
  }

  /** Returns what a failed assertion has compared, except nulls and truth values. */
  private static List<Object> operands(Throwable thrown) {
    boolean hasValues = classes(thrown).contains("org.opentest4j.AssertionFailedError");
    return Stream.of("getExpected", "getActual").filter(it -> hasValues)
        .map(side -> call(call(thrown, side), "getEphemeralValue"))
        .filter(it -> it != null && !(it instanceof Boolean)).collect(Collectors.toList());
  }

  private static Stream<?> leaves(Object value) {
    if (value instanceof Optional) {
      return Stream.of((Object) ((Optional<?>) value).orElse(null));
    }
    if (value instanceof AtomicReference) {
      return Stream.of((Object) ((AtomicReference<?>) value).get());
    }
    return value instanceof Collection ? ((Collection<?>) value).stream().limit(MOST_ITEMS) : Stream.of(value);
  }

  private static String spelling(Object value) {
    return value instanceof Enum ? ((Enum<?>) value).name()
        : leaves(value).filter(String.class::isInstance).map(Object::toString).collect(Collectors.joining("\n"));
  }

  /** Returns null if there is no target, or it lacks the method. */
  private static Object call(Object target, String method) {
    try {
      return target == null ? null : target.getClass().getMethod(method).invoke(target);
    } catch (ReflectiveOperationException e) {
      return null;
    }
  }
}
