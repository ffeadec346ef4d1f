package io.cufaultinj.testing;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.cufaultinj.internal.Json;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Hands the library a value's long arrays of numbers as bytes, in a file, since their text is slow to make. */
final class ValueArrays implements AutoCloseable {
  private static final int FEW = 1000;

  private final Path folder;
  /** For each array of this run, a line of JSON and then its elements. */
  private final List<byte[]> pieces = new ArrayList<>();
  private Path file;

  ValueArrays(Path folder) {
    this.folder = folder;
  }

  /** Takes a copy, and returns what stands for it in the text; or null if it is no long array of numbers. */
  String add(Object value, boolean isWholeValue) {
    Class<?> type = value.getClass().getComponentType();
    boolean hasNumbers = type != null && type.isPrimitive() && type != boolean.class && type != char.class;
    int length = hasNumbers ? Array.getLength(value) : 0;
    if (length <= FEW) {
      return null;
    }
    byte[] bytes = bytes(value, length);
    String name = isWholeValue ? "value" : "array" + (pieces.size() / 2 + 1);
    Map<String, Object> header = new LinkedHashMap<>();
    header.put("name", name);
    header.put("dtype", type.getName());
    header.put("shape", Collections.singleton(length));
    header.put("element", (type == float.class || type == double.class ? "f" : "i") + bytes.length / length);
    header.put("epsilon", 0);
    Collections.addAll(pieces, (Json.write(header) + "\n").getBytes(UTF_8), bytes);
    return name + " = " + type.getName() + "[" + length + "]";
  }

  private static byte[] bytes(Object array, int length) {
    if (array instanceof byte[]) {
      return ((byte[]) array).clone();
    }
    int width = array instanceof short[] ? 2 : array instanceof int[] || array instanceof float[] ? 4 : 8;
    ByteBuffer bytes = ByteBuffer.allocate(Math.multiplyExact(length, width)).order(ByteOrder.nativeOrder());
    if (array instanceof short[]) {
      bytes.asShortBuffer().put((short[]) array);
    } else if (array instanceof int[]) {
      bytes.asIntBuffer().put((int[]) array);
    } else if (array instanceof long[]) {
      bytes.asLongBuffer().put((long[]) array);
    } else if (array instanceof float[]) {
      bytes.asFloatBuffer().put((float[]) array);
    } else {
      bytes.asDoubleBuffer().put((double[]) array);
    }
    return bytes.array();
  }

  /** Drops this run's arrays. */
  void clear() {
    pieces.clear();
  }

  /** Writes this run's arrays, and returns their file, or null if there are none. */
  String write() {
    if (pieces.isEmpty()) {
      return null;
    }
    try {
      file = Files.createTempFile(folder, "cufaultinj-", ".arrays");
      try (OutputStream out = Files.newOutputStream(file)) {
        for (byte[] piece : pieces) {
          out.write(piece);
        }
      }
      return file.toString();
    } catch (IOException e) {
      throw new UncheckedIOException("cannot keep the value's arrays in " + folder, e);
    } finally {
      clear();
    }
  }

  /** The library has read the file once it asks for the next run. */
  void deleteFile() {
    if (file != null && file.toFile().delete()) {
      file = null;
    }
  }

  @Override
  public void close() {
    deleteFile();
  }
}
