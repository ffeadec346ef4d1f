package io.cufaultinj.testing;

import io.cufaultinj.internal.Json;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.Buffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import java.util.regex.Pattern;

/** Renders the values of one sweep's runs as text, by their content, with a line for each element. */
final class ValueText {
  private static final Pattern IDENTITY = Pattern.compile("[\\w$;]@[0-9a-f]{5,8}\\b(?![.\\w])");
  private static final int MAX_DEPTH = 200;
  /** The names of all that a class extends and implements, since Scala and Spark may be missing. */
  private static final ClassValue<Set<String>> TYPES = new ClassValue<Set<String>>() {
    @Override
    protected Set<String> computeValue(Class<?> type) {
      Set<String> names = new HashSet<>(Collections.singleton(type.getName()));
      Arrays.stream(type.getInterfaces()).forEach(it -> names.addAll(get(it)));
      Optional.ofNullable(type.getSuperclass()).ifPresent(it -> names.addAll(get(it)));
      return names;
    }
  };

  /** The objects of the first run that have only their {@code equals} to show, in order. */
  private final List<Object> first = new ArrayList<>();
  private boolean hasFirst;
  /** A class that cannot be compared, once one of the first runs has had it. */
  private String opaque;
  private String closeable;
  private boolean learning;
  private int position;
  private final Set<Object> path = Collections.newSetFromMap(new IdentityHashMap<>());

  /** Puts the value's text into what the library is told, or else why it has none. */
  void describe(Object value, boolean isLearning, Map<String, Object> returned, ValueArrays arrays) throws Throwable {
    if (value == SweepKit.NO_VALUE) {
      return;
    }
    learning = isLearning;
    position = 0;
    path.clear();
    String text;
    try {
      text = text(value, "\n", arrays);
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
    hasFirst = true;
    returned.put("value", opaque == null ? text : "");
    if (opaque != null) {
      arrays.clear();
    }
    if (closeable != null) {
      returned.put("refusal", "the body returns a " + closeable + ", which must be closed and cannot be compared. "
          + "Copy its content to the host, close it in the body, and return the copy");
    } else if (opaque != null) {
      returned.put("note", "A " + opaque + " in the value has no content, toString or equals to compare it by.");
    }
  }

  /** Has no {@code arrays} inside a set or a map, where only their text can put them in order. */
  private String text(Object value, String separator, ValueArrays arrays) throws ReflectiveOperationException {
    if (value instanceof CharSequence || value instanceof Character) {
      // On their own lines, so that a difference is shown where it is.
      return separator.equals("\n") ? '"' + value.toString() + '"' : Json.write(value.toString());
    }
    if (value == null || value instanceof Number || value instanceof Boolean || value instanceof Enum
        || value instanceof Path || value instanceof Class) {
      return String.valueOf(value);
    }
    if (value instanceof AutoCloseable && learning) {
      closeable = value.getClass().getName();
      return "";
    }
    String array = arrays == null ? null : arrays.add(value, path.isEmpty());
    if (array != null) {
      return array;
    }
    if (path.size() == MAX_DEPTH) {
      return unknown(value);
    }
    if (!path.add(value)) {
      return "(itself)";
    }
    boolean hasNoOrder = value instanceof Set || value instanceof Map || is(value, "scala.collection.Set")
        || is(value, "scala.collection.Map");
    List<Object> parts = parts(value);
    List<String> texts = new ArrayList<>();
    for (Object part : parts == null ? Collections.emptyList() : parts) {
      texts.add(text(part, ", ", hasNoOrder ? null : arrays));
    }
    path.remove(value);
    if (parts == null) {
      return whole(value);
    }
    if (hasNoOrder) {
      Collections.sort(texts);
    }
    // A case class's name tells a Left from a Right; which collection holds the elements does not matter.
    boolean isNamed = is(value, "scala.Product") && !isScalaCollection(value) && !is(value, "scala.Product2");
    String name = isNamed ? (String) call(value, "productPrefix") : "";
    String edge = separator.equals("\n") ? "\n" : "";
    return (is(value, "java.lang.Record") ? value.getClass().getName() : name)
        + "[" + edge + String.join(separator, texts) + edge + "]";
  }

  /** Returns null for a value that has no known parts. */
  private static List<Object> parts(Object value) throws ReflectiveOperationException {
    List<Object> parts = new ArrayList<>();
    if (value.getClass().isArray()) {
      for (int i = 0; i < Array.getLength(value); i++) {
        parts.add(Array.get(value, i));
      }
    } else if (value instanceof Map) {
      parts.addAll(((Map<?, ?>) value).entrySet());
    } else if (value instanceof Map.Entry) {
      Collections.addAll(parts, ((Map.Entry<?, ?>) value).getKey(), ((Map.Entry<?, ?>) value).getValue());
    } else if (value instanceof Collection) {
      parts.addAll((Collection<?>) value);
    } else if (value instanceof Optional) {
      ((Optional<?>) value).ifPresent(parts::add);
    } else if (value instanceof AtomicReference) {
      parts.add(((AtomicReference<?>) value).get());
    } else if (value instanceof Buffer) {
      Class<?> type = value.getClass();
      while (type.getSuperclass() != Buffer.class) {
        type = type.getSuperclass();
      }
      Method get = type.getMethod("get", int.class);
      for (int i = 0; i < ((Buffer) value).limit(); i++) {
        parts.add(get.invoke(value, i));
      }
    } else if (is(value, "org.apache.spark.sql.Row")) {
      return parts(call(value, "toSeq"));
    } else if (isScalaCollection(value)) {
      return parts(call(value, "iterator"));
    } else if (is(value, "scala.collection.Iterator")) {
      Method hasNext = method(value, "hasNext");
      Method next = method(value, "next");
      while ((Boolean) hasNext.invoke(value)) {
        parts.add(next.invoke(value));
      }
    } else if (is(value, "scala.Product")) {
      return parts(call(value, "productIterator"));
    } else if (is(value, "java.lang.Record")) {
      for (Object component : (Object[]) call(value.getClass(), "getRecordComponents")) {
        Method accessor = (Method) call(component, "getAccessor");
        accessor.setAccessible(true);
        parts.add(accessor.invoke(value));
      }
    } else if (value instanceof Iterable) {
      ((Iterable<?>) value).forEach(parts::add);
    } else if (value instanceof Iterator) {
      ((Iterator<?>) value).forEachRemaining(parts::add);
    } else if (value instanceof Enumeration) {
      parts.addAll(Collections.list((Enumeration<?>) value));
    } else {
      return null;
    }
    return parts;
  }

  private String whole(Object value) throws ReflectiveOperationException {
    // These show what is to be computed, and not the result.
    if (is(value, "org.apache.spark.sql.Dataset") || is(value, "org.apache.spark.rdd.RDD")) {
      return unknown(value);
    }
    String text = String.valueOf(value.toString());
    boolean hasText = overrides(value, "toString") && !IDENTITY.matcher(text).find();
    if (!overrides(value, "equals", Object.class)) {
      return hasText ? text : unknown(value);
    }
    int at = position++;
    if (!hasFirst) {
      first.add(value);
    }
    Object other = at < first.size() ? first.get(at) : null;
    boolean differs = !value.equals(other);
    if (learning && hasFirst && (differs || value == other)) {
      // It varies by itself, or has nothing but itself to be compared with.
      if (!hasText) {
        return unknown(value);
      }
      if (other != null) {
        first.set(at, null);
      }
      return text;
    }
    // Where the texts differ they decide, so that numbers keep their tolerance.
    boolean isHidden = differs && (!hasText || other != null && text.equals(other.toString()));
    return (hasText ? text : "a " + value.getClass().getName()) + (isHidden ? " that equals no clean run's" : "");
  }

  private String unknown(Object value) {
    opaque = learning ? value.getClass().getName() : opaque;
    return "an unknown " + value.getClass().getName();
  }

  private static boolean isScalaCollection(Object value) {
    return is(value, "scala.collection.Iterable");
  }

  private static boolean is(Object value, String type) {
    return TYPES.get(value.getClass()).contains(type);
  }

  private static boolean overrides(Object value, String name, Class<?>... parameters) throws NoSuchMethodException {
    return value.getClass().getMethod(name, parameters).getDeclaringClass() != Object.class;
  }

  private static Method method(Object value, String name) throws NoSuchMethodException {
    return value.getClass().getMethod(name);
  }

  private static Object call(Object value, String name) throws ReflectiveOperationException {
    return method(value, name).invoke(value);
  }
}
