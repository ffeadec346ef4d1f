/**
 * The test kit. {@link io.cufaultinj.testing.FaultInjectorExtension} needs JUnit 5 on the class path;
 * {@link io.cufaultinj.testing.FaultScope} and {@link io.cufaultinj.testing.ChildJvm} suit any framework.
 */
package io.cufaultinj.testing;
