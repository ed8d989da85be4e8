<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.atlashook</groupId>
  <artifactId>atlas-hook-parent</artifactId>
  <version>0.1.2</version>
  <packaging>pom</packaging>
  <description>Report metadata and lineage to Apache Atlas without losing an event</description>
  <licenses>
    <license><name>Apache-2.0</name></license>
  </licenses>

  <modules>
    <module>sdk</module>
    <module>hive</module>
    <module>dropin</module>
    <module>openlineage</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>8</maven.compiler.release>
    <!-- Where scripts/build has put the native library and the program. -->
    <out>${maven.multiModuleProjectDirectory}/../target/dev</out>
  </properties>

  <build>
    <directory>${out}/java/${project.artifactId}</directory>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.13.0</version>
          <configuration>
            <proc>none</proc>
            <!-- The three that are off are about Java 8 as a target, and about other people's jars. -->
            <compilerArgs><arg>-Xlint:all,-options,-path,-classfile</arg><arg>-Werror</arg></compilerArgs>
          </configuration>
        </plugin>
        <plugin><artifactId>maven-resources-plugin</artifactId><version>3.3.1</version></plugin>
        <plugin><artifactId>maven-jar-plugin</artifactId><version>3.4.2</version></plugin>
        <plugin><artifactId>maven-surefire-plugin</artifactId><version>3.5.3</version></plugin>
        <plugin>
          <groupId>com.diffplug.spotless</groupId>
          <artifactId>spotless-maven-plugin</artifactId>
          <version>3.5.1</version>
          <configuration>
            <upToDateChecking><enabled>false</enabled></upToDateChecking>
            <java>
              <includes><include>src/**/*.java</include></includes>
              <palantirJavaFormat><version>2.89.0</version></palantirJavaFormat>
            </java>
          </configuration>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>
