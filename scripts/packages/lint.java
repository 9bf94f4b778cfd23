default-jdk-headless
