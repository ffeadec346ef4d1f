package io.cufaultinj.testing;

import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Puts a {@link FaultScope} around each JUnit 5 test, and one around the class for rules that its
 * {@code BeforeAll} methods set. Events are labelled {@code Class.method}.
 *
 * <pre>
 * &#64;ExtendWith(FaultInjectorExtension.class)
 * class QueryTest {
 *   &#64;Test
 *   void survivesOutOfMemory() {
 *     FaultInjector.setRule(FaultRule.on("&#64;alloc").times(1));
 *     assertEquals(expected, runQuery());
 *   }
 * }
 * </pre>
 */
public final class FaultInjectorExtension
    implements BeforeAllCallback, BeforeEachCallback, AfterEachCallback, AfterAllCallback {
  private static final ExtensionContext.Namespace SCOPES = ExtensionContext.Namespace.create(FaultScope.class);

  /** JUnit makes the instance. */
  public FaultInjectorExtension() {}

  @Override
  public void beforeAll(ExtensionContext context) {
    open(context, "");
  }

  @Override
  public void beforeEach(ExtensionContext context) {
    String method = context.getRequiredTestMethod().getName();
    String shown = context.getDisplayName();
    // A display name of its own tells the runs of a parameterised test apart.
    open(context, "." + method + (shown.startsWith(method + "(") ? "" : " " + shown));
  }

  @Override
  public void afterEach(ExtensionContext context) {
    close(context);
  }

  @Override
  public void afterAll(ExtensionContext context) {
    close(context);
  }

  private static void open(ExtensionContext context, String suffix) {
    FaultScope scope = FaultScope.open(context.getRequiredTestClass().getSimpleName() + suffix);
    context.getStore(SCOPES).put(context.getUniqueId(), scope);
  }

  private static void close(ExtensionContext context) {
    FaultScope scope = context.getStore(SCOPES).remove(context.getUniqueId(), FaultScope.class);
    if (scope != null) {
      // A test that failed or was aborted keeps its own outcome.
      context.getExecutionException().ifPresent(scope::closeAfter);
      scope.close();
    }
  }
}
