package io.cufaultinj.internal;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Parses JSON that a program wrote. What users write is parsed by the library, never here. */
final class JsonReader {
  private final String text;
  private int position;

  JsonReader(String text) {
    this.text = text;
  }

  Object document() {
    Object value = value();
    skipSpace();
    if (position < text.length()) {
      throw malformed();
    }
    return value;
  }

  private Object value() {
    if (take("\"")) {
      return restOfString();
    } else if (take("{")) {
      return restOfObject();
    } else if (take("[")) {
      return restOfArray();
    } else if (take("true")) {
      return true;
    } else if (take("false")) {
      return false;
    }
    return take("null") ? null : number();
  }

  private Map<String, Object> restOfObject() {
    Map<String, Object> object = new LinkedHashMap<>();
    if (!take("}")) {
      do {
        expect("\"");
        String key = restOfString();
        expect(":");
        object.put(key, value());
      } while (take(","));
      expect("}");
    }
    return object;
  }

  private List<Object> restOfArray() {
    List<Object> array = new ArrayList<>();
    if (!take("]")) {
      do {
        array.add(value());
      } while (take(","));
      expect("]");
    }
    return array;
  }

  private String restOfString() {
    StringBuilder out = new StringBuilder();
    int start = position;
    for (char c = next(); c != '"'; c = next()) {
      if (c == '\\') {
        out.append(text, start, position - 1).append(escaped());
        start = position;
      }
    }
    String last = text.substring(start, position - 1);
    return out.length() == 0 ? last : out.append(last).toString();
  }

  private char escaped() {
    char c = next();
    if (c == 'u') {
      return (char) Integer.parseInt(new String(new char[] {next(), next(), next(), next()}), 16);
    }
    int index = "\"\\/bfnrt".indexOf(c);
    if (index < 0) {
      throw malformed();
    }
    return "\"\\/\b\f\n\r\t".charAt(index);
  }

  private Number number() {
    int start = position;
    boolean whole = true;
    while (position < text.length() && "0123456789-+.eE".indexOf(text.charAt(position)) >= 0) {
      whole &= ".eE".indexOf(next()) < 0;
    }
    String digits = text.substring(start, position);
    if (!whole) {
      return Double.valueOf(digits);
    }
    return digits.startsWith("-") ? Long.parseLong(digits) : Long.parseUnsignedLong(digits);
  }

  private char next() {
    if (position == text.length()) {
      throw malformed();
    }
    return text.charAt(position++);
  }

  private boolean take(String token) {
    skipSpace();
    boolean found = text.startsWith(token, position);
    if (found) {
      position += token.length();
    }
    return found;
  }

  private void expect(String token) {
    if (!take(token)) {
      throw malformed();
    }
  }

  private void skipSpace() {
    while (position < text.length() && text.charAt(position) <= ' ') {
      position++;
    }
  }

  private IllegalArgumentException malformed() {
    return new IllegalArgumentException("malformed JSON at offset " + position);
  }
}
