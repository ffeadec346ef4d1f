package io.cufaultinj.internal;

import java.util.Collection;
import java.util.List;
import java.util.Map;

/**
 * Just enough JSON to talk to the library, since the jar has no dependencies. A value is null or
 * a {@code Boolean}, {@code Long}, {@code Double}, {@code String}, {@code List} or {@code Map}.
 */
public final class Json {
  private Json() {}

  /** Reads the library's own output. An unsigned number past {@code Long.MAX_VALUE} keeps its 64 bits. */
  public static Object parse(String text) {
    return new JsonReader(text).document();
  }

  /** Casts a parsed object, or null. */
  @SuppressWarnings("unchecked")
  public static Map<String, Object> object(Object value) {
    return (Map<String, Object>) value;
  }

  /** Casts a parsed array, or null. */
  @SuppressWarnings("unchecked")
  public static List<Object> array(Object value) {
    return (List<Object>) value;
  }

  /** Writes a value on one line. Any {@code Number} or {@code Collection} will do. */
  public static String write(Object value) {
    StringBuilder out = new StringBuilder();
    write(value, out);
    return out.toString();
  }

  private static void write(Object value, StringBuilder out) {
    if (value instanceof Map) {
      String separator = "";
      out.append('{');
      for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
        quote((String) entry.getKey(), out.append(separator));
        write(entry.getValue(), out.append(':'));
        separator = ",";
      }
      out.append('}');
    } else if (value instanceof Collection) {
      String separator = "";
      out.append('[');
      for (Object item : (Collection<?>) value) {
        write(item, out.append(separator));
        separator = ",";
      }
      out.append(']');
    } else if (value instanceof Double && !Double.isFinite((Double) value)) {
      throw new IllegalArgumentException(value + " is not a finite number");
    } else if (value == null || value instanceof Number || value instanceof Boolean) {
      out.append(value);
    } else {
      quote((String) value, out);
    }
  }

  private static void quote(String text, StringBuilder out) {
    out.append('"');
    for (int i = 0; i < text.length(); i++) {
      char c = text.charAt(i);
      if (c == '"' || c == '\\') {
        out.append('\\').append(c);
      } else if (c < ' ') {
        out.append(c < 16 ? "\\u000" : "\\u001").append(Character.forDigit(c % 16, 16));
      } else {
        out.append(c);
      }
    }
    out.append('"');
  }
}
