package io.cufaultinj.testing;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.ObjectStreamClass;
import java.io.Serializable;
import java.lang.reflect.Constructor;
import java.nio.file.Files;
import java.nio.file.Path;

/** Carries a body to a child JVM, and an exception back. */
final class Serial {
  private Serial() {}

  /** Writes a value. Where it refers to {@code recreated}, the reader gets a new instance of that class. */
  static void write(Path file, Object value, Object recreated) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (ObjectOutputStream out = new ObjectOutputStream(bytes) {
      {
        enableReplaceObject(true);
      }

      @Override
      protected Object replaceObject(Object object) {
        return object == recreated ? new NewInstance(object.getClass()) : object;
      }
    }) {
      out.writeObject(value);
    }
    Files.write(file, bytes.toByteArray());
  }

  static Object read(Path file, ClassLoader loader) throws IOException, ClassNotFoundException {
    try (InputStream bytes = Files.newInputStream(file); ObjectInputStream in = new ObjectInputStream(bytes) {
      @Override
      protected Class<?> resolveClass(ObjectStreamClass type) throws IOException, ClassNotFoundException {
        try {
          return Class.forName(type.getName(), false, loader);
        } catch (ClassNotFoundException e) {
          return super.resolveClass(type); // primitives
        }
      }
    }) {
      return in.readObject();
    }
  }

  private static final class NewInstance implements Serializable {
    private static final long serialVersionUID = 1L;
    private final Class<?> type;

    NewInstance(Class<?> type) {
      this.type = type;
    }

    private Object readResolve() {
      try {
        Constructor<?> constructor = type.getDeclaredConstructor();
        constructor.setAccessible(true);
        return constructor.newInstance();
      } catch (ReflectiveOperationException e) {
        throw new IllegalStateException("the child JVM cannot make a " + type.getName() + " without arguments", e);
      }
    }
  }
}
